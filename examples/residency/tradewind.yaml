# Each tenant's requests stay within its boundary, on every retry too. With no backend left there, it gets 503.
# A region is what you declare: check with each provider where it processes data. The prices are samples.
gateway:
  listen: 0.0.0.0:8080
  region: eu-frankfurt

regions:
  eu-frankfurt: {scope: EUROPE, compliance: [gdpr, hipaa]}
  eu-paris: {scope: EUROPE, compliance: [gdpr]}
  us-virginia: {scope: US}

backends:
  frankfurt: {url: "http://vllm.fra.corp:8000/v1", region: eu-frankfurt}
  paris: {url: "https://llm.paris.example.com/v1", region: eu-paris, api_key: {env: PARIS_API_KEY}}
  virginia: {url: "https://llm.virginia.example.com/v1", region: us-virginia, api_key: {env: VIRGINIA_API_KEY}}
  # With no region, it serves only requests that may go anywhere.
  openrouter: {url: "https://openrouter.ai/api/v1", api_key: {env: OPENROUTER_API_KEY}}

models:
  gpt-oss-120b:
    targets:
      - {backend: frankfurt, price: {input: 0, output: 0}, max_concurrency: 32}
      - {backend: paris, price: {input: 0.17, output: 0.70}}
      - {backend: virginia, price: {input: 0.15, output: 0.60}}
      - {backend: openrouter, model: openai/gpt-oss-120b, price: {input: 0.10, output: 0.50}}

tenants:
  # frankfurt only
  clinic: {api_keys: [{env: CLINIC_KEY}], scope: EUROPE, compliance: [hipaa]}
  # frankfurt and paris
  bank: {api_keys: [{env: BANK_KEY}], scope: EUROPE}
  # All four, unless a request narrows that with a header such as x-tradewind-scope: US
  research: {api_keys: [{env: RESEARCH_KEY}]}
