# Behind an edge that checks JWTs and names the tenant: envoy.yaml, envoy-gateway.yaml or istio.yaml.
gateway:
  tenant_header:
    name: x-tradewind-tenant
    # Under Envoy Gateway or Istio, also listen beyond loopback, and say where the edge calls from:
    # from: [10.0.0.0/8]

backends:
  openai: {url: "https://api.openai.com/v1", api_key: {env: OPENAI_API_KEY}}

models:
  "gpt-*": {targets: [{backend: openai}]}

# By the value of the token's "org" claim. They need no keys.
tenants:
  acme: {limits: {rpm: 600}}
  globex: {models: [gpt-4o-mini]}
