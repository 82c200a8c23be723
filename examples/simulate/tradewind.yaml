# A server of your own that costs nothing more when it is used, and two providers. The prices are made up.
backends:
  own: {url: "http://vllm:8000/v1"}
  budget: {url: "https://api.budget.example/v1", api_key: {env: BUDGET_API_KEY}}
  premium: {url: "https://api.premium.example/v1", api_key: {env: PREMIUM_API_KEY}}

models:
  llama-70b:
    slo: {first_token: 1s}
    targets:
      - {backend: own, price: {input: 0, output: 0}}
      - {backend: budget, price: {input: 0.20, output: 0.40}}
      - {backend: premium, price: {input: 0.90, output: 0.90}}
