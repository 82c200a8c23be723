# Eight replicas, in pools that each hold four. Mocks stand in for the GPUs. See docs/fleet.md.
#
#   tradewind plan -c examples/placement/tradewind.yaml
#   tradewind run -c examples/placement/tradewind.yaml
#
# The replicas outlive the gateway. To stop them, set replicas to 0 while it runs.
regions:
  us-virginia: {scope: US}
  us-iowa: {scope: US}
  us-oregon: {scope: US}
  eu-frankfurt: {scope: EUROPE}

x-pool: &pool
  accelerator: H100
  gpus: 32
  driver:
    command: {start: ./start-replica, stop: ./stop-replica, list: ./list-replicas}
    lost_after: 10s

pools:
  virginia: {<<: *pool, region: us-virginia, price_per_gpu_hour: 2.50}
  iowa: {<<: *pool, region: us-iowa, price_per_gpu_hour: 2.70}
  oregon: {<<: *pool, region: us-oregon, price_per_gpu_hour: 3.40}
  frankfurt: {<<: *pool, region: eu-frankfurt, price_per_gpu_hour: 2.20}

deployments:
  oss: {scope: US, replicas: 8, accelerators: {H100: 8}}

models:
  gpt-oss-120b:
    targets: [{deployment: oss, max_concurrency: 32}]
