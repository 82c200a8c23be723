# How the backends of tradewind.yaml behave. The gateway is told none of this, and has to find it out.
backends:
  own: {slots: 24, prefill_rate: 10000, token_time: 18ms, token_time_per_running: 0.3ms, availability: 99.9%}
  budget: {first_token: 400ms, first_token_p95: 750ms, token_time: 25ms, availability: 99%, limits: {concurrency: 24}}
  premium: {first_token: 250ms, prefill_rate: 20000, token_time: 12ms}
