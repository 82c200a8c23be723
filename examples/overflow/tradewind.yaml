# Your own vLLM takes all that it can serve within the SLO. The rest goes to the cheapest provider that can.
# The prices, in USD per million tokens, are samples; `tradewind import-prices` gives current ones.
gateway:
  listen: 0.0.0.0:8080

backends:
  vllm:
    url: http://vllm.inference.svc.cluster.local:8000/v1
    discover: dns  # A headless Service: each address is a replica.
  together:
    url: https://api.together.ai/v1
    api_key: {env: TOGETHER_API_KEY}
  fireworks:
    url: https://api.fireworks.ai/inference/v1
    api_key: {env: FIREWORKS_API_KEY}
    limits: {rpm: 600}

models:
  gpt-oss-120b:
    slo: {first_token: 1s}
    targets:
      # The GPUs are paid for whether or not they are used, so a token on them costs nothing more.
      - {backend: vllm, model: openai/gpt-oss-120b, price: {input: 0, output: 0}, max_concurrency: 64, context: 32768}
      - {backend: together, model: openai/gpt-oss-120b, price: {input: 0.15, output: 0.60}}
      - {backend: fireworks, model: accounts/fireworks/models/gpt-oss-120b, price: {input: 0.15, output: 0.60}}

tenants:
  product:
    api_keys: [{env: PRODUCT_KEY}]
    priority: high
  batch:
    api_keys: [{env: BATCH_KEY}]
    priority: low
    budget: {usd: 200, per: month}
