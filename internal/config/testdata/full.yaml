fleet: prod
gateway:
  listen: 0.0.0.0:8443
  region: eu-frankfurt
  max_body: 8MiB
  attempts: 4
  extproc: [extproc-a:9002, extproc-b:9002]
  tenant_header: {name: X-Tenant, from: [10.1.2.3/8, 192.0.2.7]}
admin:
  listen: localhost:9191
  token: {env: ADMIN_TOKEN}
redis: redis://127.0.0.1:6379/2

regions:
  us-virginia:
    scope: US
    gateway: {extproc: ["unix:/run/tradewind.sock", "[::1]:9002"]}
  eu-frankfurt: {scope: EUROPE, compliance: [iso27001, GDPR]}

backends:
  azure:
    url: https://example.openai.azure.com/openai/deployments/oss/
    region: us-virginia
    api_key: {env: PROVIDER_KEY, header: Api-Key}
    query: {api-version: 2024-10-21}
    stream_usage: false
    probe: {health: false, inference: true}
  anthropic:
    url: https://api.anthropic.com/v1
    api_key: {env: PROVIDER_KEY}
    endpoints: [messages]
    headers: {Anthropic-Version: 2023-06-01}
  own:
    url: http://vllm:8000/v1
    region: eu-frankfurt
    probe: {inference: 2m}

models:
  gpt-oss-120b:
    strategy: argmin
    tuning: {price: 0.7, min_availability: 0.95}
    slo: {first_token: 1s, total: 30s}
    timeouts: {first_token: 10s, idle: 90s, total: 1h}
    targets:
      - backend: azure
        model: oss
        price: {input: 0.15, output: 0.6, request: 0.001}
        weight: 1500
      - {backend: own, price: {input: 0, output: 0}}
  "claude-*":
    targets: [{backend: anthropic}]

tenants:
  acme:
    api_keys: [{env: ACME_KEY}]
    scope: EUROPE
    compliance: [gdpr]
    models: ["gpt-oss-*"]
  lab:
    any_gateway: true
