# Azure OpenAI from inside a company network: provisioned throughput first, then pay-as-you-go in another region.
egress:
  proxy: {env: HTTPS_PROXY}        # Such as http://user:password@proxy.corp:3128
  no_proxy: [.corp, 10.0.0.0/8]
  # ca_file: corp-root.pem         # If the proxy inspects TLS.

backends:
  # The v1 API. A target's model is the name of your deployment.
  sweden:
    url: https://YOUR-SWEDEN-RESOURCE.openai.azure.com/openai/v1
    api_key: {env: AZURE_SWEDEN_KEY, header: api-key}
    egress: {proxy: none}          # It has a private endpoint.
  # The older API, where each deployment has a URL of its own.
  france:
    url: https://YOUR-FRANCE-RESOURCE.openai.azure.com/openai/deployments/gpt-4o
    api_key: {env: AZURE_FRANCE_KEY, header: api-key}
    query: {api-version: "2024-10-21"}
    endpoints: [chat]

models:
  gpt-4o:
    strategy: ordered
    targets:
      - {backend: sweden, model: gpt-4o-provisioned}
      - {backend: france}
