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

x-pool: &pool {accelerator: H100, gpus: 8}
pools:
  virginia: {<<: *pool, region: us-virginia, price_per_gpu_hour: 2.50, driver: {endpoints: {oss: "gpu-virginia:8000"}, lost_after: 10s}}
  frankfurt: {<<: *pool, region: eu-frankfurt, price_per_gpu_hour: 2.90, driver: {endpoints: {oss: "gpu-frankfurt:8000"}, lost_after: 10s}}
  tokyo: {<<: *pool, region: ap-tokyo, price_per_gpu_hour: 4.20, driver: {endpoints: {oss: "gpu-tokyo:8000"}, lost_after: 10s}}
deployments:
  oss: {replicas: 2, accelerators: {H100: 8}}

models:
  placed:
    targets: [{deployment: oss, max_concurrency: 32}]
  demo:
    targets:
      - {backend: aurora, price: {input: 0.10, output: 0.40}}
      - {backend: borealis, price: {input: 0.15, output: 0.60}}
      - {backend: cirrus, price: {input: 0.35, output: 0.75}}

tenants:
  local: {api_keys: [{env: TRADEWIND_TENANT_KEY}]}
