# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - name: a sound fleet, with the odd mishap
    interval: 1m
    input_series:
      - {series: 'tradewind_attempts_total{model="m",backend="a",outcome="success"}', values: 0+1000x90}
      - {series: 'tradewind_errors_total{code="backend_failed"}', values: 0+2x90}
      - {series: 'tradewind_errors_total{code="rate_limit_exceeded"}', values: 0+10x90}
      - {series: 'tradewind_errors_total{code="model_not_found"}', values: 0+500x90}
      - {series: 'gen_ai_server_time_to_first_token_seconds_bucket{gen_ai_request_model="m",le="1"}', values: 0+90x90}
      - {series: 'gen_ai_server_time_to_first_token_seconds_bucket{gen_ai_request_model="m",le="2.5"}', values: 0+100x90}
      - {series: 'gen_ai_server_time_to_first_token_seconds_bucket{gen_ai_request_model="m",le="5"}', values: 0+100x90}
      - {series: 'gen_ai_server_time_to_first_token_seconds_bucket{gen_ai_request_model="m",le="+Inf"}', values: 0+100x90}
      - {series: 'tradewind_target_slo_first_token_seconds{model="m",backend="a"}', values: 2+0x90}
      - {series: 'tradewind_target_share_ratio{model="m",backend="a"}', values: 1+0x90}
      - {series: 'tradewind_target_share_ratio{model="m",backend="b"}', values: 0+0x90}
      - {series: 'tradewind_target_down{model="m",backend="a"}', values: 0+0x78 1 0+0x10}
      - {series: 'tradewind_queued', values: 0+0x90}
      - {series: 'tradewind_envoys{instance="one"}', values: 0+0x90}
      - {series: 'tradewind_envoys{instance="two"}', values: 1+0x90}
      - {series: 'tradewind_fallback_attempts_total', values: 7+0x90}
      - {series: 'tradewind_state_shared', values: 1+0x78 0 0 1+0x9}
      - {series: 'tradewind_config_stale{instance="one"}', values: 0+0x90}
      - {series: 'tradewind_envoys_rejecting{instance="one"}', values: 0+0x90}
      - {series: 'tradewind_budget_usd{kind="tenant",name="acme"}', values: 100+0x90}
      - {series: 'tradewind_budget_spent_usd{kind="tenant",name="acme"}', values: 79+0x90}
      - {series: 'tradewind_prices_failing', values: 0+0x60 1+0x29}
      - {series: 'tradewind_replicas{deployment="oss",phase="ready"}', values: 4+0x69 3+0x20}
      - {series: 'tradewind_replicas_wanted{deployment="oss"}', values: 4+0x90}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples: []

  - name: everything goes wrong
    interval: 1m
    input_series:
      - {series: 'tradewind_attempts_total{model="m",backend="a",outcome="success"}', values: 0+1000x90}
      - {series: 'tradewind_errors_total{code="backend_failed"}', values: 0+50x90}
      - {series: 'tradewind_errors_total{code="rate_limit_exceeded"}', values: 0+200x90}
      - {series: 'gen_ai_server_time_to_first_token_seconds_bucket{gen_ai_request_model="m",le="1"}', values: 0+10x90}
      - {series: 'gen_ai_server_time_to_first_token_seconds_bucket{gen_ai_request_model="m",le="2.5"}', values: 0+20x90}
      - {series: 'gen_ai_server_time_to_first_token_seconds_bucket{gen_ai_request_model="m",le="5"}', values: 0+100x90}
      - {series: 'gen_ai_server_time_to_first_token_seconds_bucket{gen_ai_request_model="m",le="+Inf"}', values: 0+100x90}
      - {series: 'tradewind_target_slo_first_token_seconds{model="m",backend="a"}', values: 2+0x90}
      - {series: 'tradewind_target_share_ratio{model="m",backend="a"}', values: 0+0x90}
      - {series: 'tradewind_target_share_ratio{model="m",backend="b"}', values: 0+0x90}
      - {series: 'tradewind_target_down{model="m",backend="a"}', values: 1+0x90}
      - {series: 'tradewind_envoys{instance="one"}', values: 0+0x90}
      - {series: 'tradewind_envoys{instance="two"}', values: 0+0x90}
      - {series: 'tradewind_fallback_attempts_total', values: 0+1x90}
      - {series: 'tradewind_state_shared', values: 0+0x90}
      - {series: 'tradewind_config_stale{instance="one"}', values: 1+0x90}
      - {series: 'tradewind_envoys_rejecting{instance="one"}', values: 1+0x90}
      - {series: 'tradewind_budget_usd{kind="tenant",name="acme"}', values: 100+0x90}
      - {series: 'tradewind_budget_spent_usd{kind="tenant",name="acme"}', values: 85+0x90}
      - {series: 'tradewind_budget_usd{kind="model",name="m"}', values: 100+0x90}
      - {series: 'tradewind_budget_spent_usd{kind="model",name="m"}', values: 100+0x90}
      - {series: 'tradewind_prices_failing', values: 1+0x90}
      - {series: 'tradewind_replicas{deployment="oss",phase="ready"}', values: 3+0x90}
      - {series: 'tradewind_replicas_wanted{deployment="oss"}', values: 4+0x90}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="TradewindRequestsFailing"}', value: 1}
          - {labels: '{alertname="TradewindRequestsShed"}', value: 1}
          - {labels: '{alertname="TradewindFirstTokenSlow"}', value: 1}
          - {labels: '{alertname="TradewindModelDown"}', value: 1}
          - {labels: '{alertname="TradewindBackendDown"}', value: 1}
          - {labels: '{alertname="TradewindNoExtproc"}', value: 1}
          - {labels: '{alertname="TradewindNoEnvoy"}', value: 1}
          - {labels: '{alertname="TradewindRoutingWithoutPicks"}', value: 1}
          - {labels: '{alertname="TradewindRedisLost"}', value: 1}
          - {labels: '{alertname="TradewindConfigNotApplied"}', value: 1}
          - {labels: '{alertname="TradewindBudgetNearlySpent"}', value: 1}
          - {labels: '{alertname="TradewindBudgetSpent"}', value: 1}
          - {labels: '{alertname="TradewindPricesStale"}', value: 1}
          - {labels: '{alertname="TradewindReplicasMissing"}', value: 1}
