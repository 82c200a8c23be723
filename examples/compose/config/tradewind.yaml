# The config of docker-compose.yaml. Edits apply while it runs.
gateway:
  listen: 0.0.0.0:8080
  extproc: ["extproc-1:9002", "extproc-2:9002"]
admin:
  listen: 0.0.0.0:9090
  token: {env: TRADEWIND_ADMIN_TOKEN}
redis: redis://redis:6379
state_dir: /var/lib/tradewind

regions:
  us-virginia: {scope: US}
  eu-frankfurt: {scope: EUROPE}
  ap-tokyo: {scope: APAC}

backends:
  aurora: {url: "http://aurora:8000/v1", region: us-virginia}
  borealis: {url: "http://borealis:8000/v1", region: eu-frankfurt}
  cirrus: {url: "http://cirrus:8000/v1", region: ap-tokyo}

models:
  demo:
    targets:
      - {backend: aurora, price: {input: 0.10, output: 0.40}}
      - {backend: borealis, price: {input: 0.15, output: 0.60}}
      - {backend: cirrus, price: {input: 0.35, output: 0.75}}

tenants:
  local: {api_keys: [{env: TRADEWIND_TENANT_KEY}]}
