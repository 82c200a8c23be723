# Prometheus alert rules for one fleet. They need every xds and every extproc scraped, or `tradewind run`.
groups:
  - name: tradewind-requests
    rules:
      - alert: TradewindRequestsFailing
        expr: |
          sum(rate(tradewind_errors_total{code=~"backend_failed|no_allowed_backend|timeout"}[5m]))
            / (sum(rate(tradewind_errors_total[5m])) + (sum(rate(tradewind_attempts_total{outcome="success"}[5m])) or vector(0)))
            > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail on every backend that they may use."
          description: Run `tradewind status`, and `tradewind why` with a failed request's x-request-id.

      - alert: TradewindRequestsShed
        expr: |
          sum(rate(tradewind_errors_total{code="rate_limit_exceeded"}[5m]))
            / (sum(rate(tradewind_errors_total[5m])) + (sum(rate(tradewind_attempts_total{outcome="success"}[5m])) or vector(0)))
            > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests get 429."
          description: Either the backends are full or a tenant is over its limits. `tradewind explain` says which.

      # Adaptive spends what the SLO allows, so a sound P95 lies near the target. The margin also covers the buckets' width.
      - alert: TradewindFirstTokenSlow
        expr: |
          label_replace(
            histogram_quantile(0.95, sum by (gen_ai_request_model, le) (rate(gen_ai_server_time_to_first_token_seconds_bucket[10m]))),
            "model", "$1", "gen_ai_request_model", "(.*)")
            > on (model) 1.5 * max by (model) (tradewind_target_slo_first_token_seconds > 0)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The P95 first token of {{ $labels.model }} takes {{ $value | humanizeDuration }}, half again its SLO or more."
          description: Add capacity or a faster backend. `tradewind explain` shows what each is expected to take.

      - alert: TradewindModelDown
        expr: max by (model) (tradewind_target_share_ratio) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No backend of {{ $labels.model }} is in service."
          description: "`tradewind status` gives each one's reason."

      - alert: TradewindBackendDown
        expr: avg by (model, backend) (avg_over_time(tradewind_target_down[5m])) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.backend }} is dead or paused for {{ $labels.model }} most of the time."
          description: "`tradewind events` says since when, and why."

  - name: tradewind-parts
    rules:
      - alert: TradewindNoExtproc
        expr: absent(tradewind_queued)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No extproc is being scraped.
          description: Without one, Envoy routes by fixed weights, applies no limits, and refuses requests under a cap.

      - alert: TradewindNoEnvoy
        expr: sum(tradewind_envoys) == 0 or absent(tradewind_envoys)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Envoy is connected to an xds that is being scraped.
          description: Either the gateway is down, or it runs on with a config that no edit can reach.

      - alert: TradewindRoutingWithoutPicks
        expr: sum(rate(tradewind_fallback_attempts_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Envoy routes some requests by its own weights.
          description: An extproc is failing, or is too slow to answer.

      - alert: TradewindRedisLost
        expr: tradewind_state_shared == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The extproc at {{ $labels.instance }} can't use Redis."
          description: It routes on, but applies limits and budgets by its own traffic alone.

      - alert: TradewindConfigNotApplied
        expr: tradewind_config_stale == 1 or tradewind_envoys_rejecting > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The config on disk is not in force at {{ $labels.instance }}."
          description: "`tradewind status` gives the reason. xds may not start again until it is mended."

  - name: tradewind-money
    rules:
      - alert: TradewindBudgetNearlySpent
        expr: max by (kind, name) (tradewind_budget_spent_usd / tradewind_budget_usd) >= 0.8 < 1
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.kind }} {{ $labels.name }} has spent {{ $value | humanizePercentage }} of its budget."
          description: "`tradewind cost` shows on what."

      - alert: TradewindBudgetSpent
        expr: max by (kind, name) (tradewind_budget_spent_usd / tradewind_budget_usd) >= 1
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.kind }} {{ $labels.name }} has spent its budget."
          description: "Its requests get 402 until the window ends, unless the budget has on_exhausted: continue."

      - alert: TradewindPricesStale
        expr: tradewind_prices_failing == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: prices.url can't be used, so the last good prices stay in force.
          description: The log of xds gives the reason.

  - name: tradewind-deployments
    rules:
      - alert: TradewindReplicasMissing
        expr: max by (deployment) (tradewind_replicas{phase="ready"}) < max by (deployment) (tradewind_replicas_wanted)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.deployment }} has only {{ $value }} replicas ready."
          description: "`tradewind status` shows which pool fails, or what keeps the rest from being placed."
