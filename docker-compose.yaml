# The gateway with each part in a container of its own, over three mock clouds and a placed deployment. See docs/compose.md.
#
#   docker compose up --wait
name: tradewind

# The defaults are public. Set your own, in the environment or in .env, before you add a provider's key.
x-secrets:
  - &token ${TRADEWIND_TOKEN:-local-only-token}
  - &admin-token ${TRADEWIND_ADMIN_TOKEN:-local-only-admin-token}
  - &tenant-key ${TRADEWIND_TENANT_KEY:-local-only-key}

x-service: &service
  networks: [inner]
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-health: &health
  interval: 2s
  timeout: 5s
  retries: 5
  start_period: 30s

x-tradewind: &tradewind
  <<: *service
  # xds builds it. No registry has it, so an image pulled by this name would be a stranger's.
  image: tradewind:local
  pull_policy: never

x-extproc: &extproc
  <<: *tradewind
  command: extproc --listen :9002 --admin :9090 --xds xds:18000 --redis redis://redis:6379
  environment:
    TRADEWIND_TOKEN: *token
    TRADEWIND_ADMIN_TOKEN: *admin-token
  depends_on:
    xds: {condition: service_healthy}
  healthcheck: &admin-health
    <<: *health
    test: [CMD, tradewind, health, "http://127.0.0.1:9090/healthz"]

x-cloud: &cloud
  <<: *tradewind
  healthcheck:
    <<: *health
    test: [CMD, tradewind, health, "http://127.0.0.1:8000/health"]

services:
  envoy:
    <<: *service
    image: envoyproxy/envoy:v1.40.2
    # The image's own entry point only steps down from root, which this container never is.
    user: "65532:65532"
    entrypoint: [envoy]
    # "misc" repeats at every edit that Envoy's API key filter is new.
    command: --config-path /etc/tradewind/envoy.yaml --disable-hot-restart --log-level warn --component-log-level misc:error
    environment:
      TRADEWIND_TOKEN: *token
    volumes: ["./examples/compose/envoy:/etc/tradewind:ro,z"]
    networks: [inner, outer]
    ports: ["127.0.0.1:${TRADEWIND_PORT:-8080}:8080"]
    depends_on:
      extproc-1: {condition: service_healthy}
      extproc-2: {condition: service_healthy}
    healthcheck:
      <<: *health
      # The image has bash, but no HTTP client.
      test:
        - CMD
        - bash
        - -c
        - >-
          exec 3<>/dev/tcp/127.0.0.1/9901 &&
          printf 'GET /ready HTTP/1.1\r\nHost: localhost\r\n\r\n' >&3 &&
          read -r _ status _ <&3 && [[ $$status == 200 ]]

  extproc-1: *extproc
  extproc-2: *extproc

  xds:
    <<: *tradewind
    build: .
    pull_policy: build
    command: xds --config /etc/tradewind/tradewind.yaml --listen :18000
    environment:
      TRADEWIND_TOKEN: *token
      TRADEWIND_ADMIN_TOKEN: *admin-token
      TRADEWIND_TENANT_KEY: *tenant-key
    # A folder, because editors replace a file when they save it, and a mounted file would stay the old one.
    volumes: ["./examples/compose/config:/etc/tradewind:ro,z", "state:/var/lib/tradewind"]
    networks: [inner, outer]
    ports: ["127.0.0.1:${TRADEWIND_ADMIN_PORT:-9090}:9090"]
    depends_on:
      redis: {condition: service_healthy}
      # Only so that the first probes don't find the clouds down.
      aurora: {condition: service_healthy}
      borealis: {condition: service_healthy}
      cirrus: {condition: service_healthy}
      gpu-virginia: {condition: service_healthy}
      gpu-frankfurt: {condition: service_healthy}
      gpu-tokyo: {condition: service_healthy}
    healthcheck: *admin-health

  redis:
    <<: *service
    image: redis:8-alpine
    user: "65532:65532"
    # What it holds is learned again from traffic, so nothing is saved.
    command: [redis-server, --save, "", --protected-mode, "no"]
    healthcheck:
      <<: *health
      test: [CMD, redis-cli, ping]

  aurora:
    <<: *cloud
    command: mock --listen :8000 --name aurora --first-token 350ms
  borealis:
    <<: *cloud
    command: mock --listen :8000 --name borealis --first-token 200ms
  cirrus:
    <<: *cloud
    command: mock --listen :8000 --name cirrus --first-token 120ms

  # One machine in each pool. The plan uses two, and the third takes over when one stops.
  gpu-virginia:
    <<: *cloud
    command: mock --listen :8000 --name gpu-virginia
  gpu-frankfurt:
    <<: *cloud
    command: mock --listen :8000 --name gpu-frankfurt
  gpu-tokyo:
    <<: *cloud
    command: mock --listen :8000 --name gpu-tokyo

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    # Compose can't place the token in a read-only container.
    read_only: false
    configs: [{source: admin-token, target: /etc/tradewind-admin-token}]
    volumes: ["./examples/compose/prometheus:/etc/prometheus:ro,z"]
    networks: [inner, outer]
    ports: ["127.0.0.1:${TRADEWIND_PROMETHEUS_PORT:-9091}:9090"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

volumes:
  # The state_dir of xds, which outlives the containers and Redis.
  state: {}

configs:
  # Prometheus reads no credentials from its environment.
  admin-token: {content: *admin-token}

networks:
  # No way in or out: Redis and the mocks' fault switches ask for no key.
  inner: {internal: true}
  # For published ports, and for reaching real providers.
  outer: {}
