version: "2"

run:
  # Opt-in tests are linted too, or they would rot unseen.
  build-tags: [long, cassettes, llama, compose, bench, chaos, soak, replay, savings, components, placement, release, scale]
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    depguard:
      rules:
        pure-decisions:
          files: ["**/internal/routing/**", "**/internal/placement/**"]
          deny:
            - pkg: github.com/envoyproxy
              desc: routing and placement decide; other packages speak to Envoy
            - pkg: tradewind/envoy
              desc: routing and placement decide; other packages speak to Envoy
            - pkg: google.golang.org/grpc
              desc: routing and placement know no transport
            - pkg: github.com/redis
              desc: routing and placement are handed their state; they don't fetch it
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [comments, std-error-handling]
    rules:
      # Test helpers close bodies in t.Cleanup, which bodyclose can't follow.
      - path: _test\.go
        linters: [bodyclose, unparam]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [tradewind]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
