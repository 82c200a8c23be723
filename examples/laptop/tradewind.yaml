# A laptop: Ollama answers while it runs, and one provider steps in when it doesn't.
#
#   ollama pull gpt-oss:20b
#   export GROQ_API_KEY=...
#   tradewind run -c examples/laptop/tradewind.yaml
backends:
  ollama:
    url: http://127.0.0.1:11434/v1
    probe: {metrics: false}  # Ollama reports no queue.
  groq:
    url: https://api.groq.com/openai/v1
    api_key: {env: GROQ_API_KEY}

models:
  gpt-oss-20b:
    strategy: ordered
    timeouts: {first_token: 1m}  # Time for Ollama to load the model.
    targets:
      - {backend: ollama, model: "gpt-oss:20b", max_concurrency: 2}
      - {backend: groq, model: openai/gpt-oss-20b}
  # Any other name goes to Ollama as it is, and never leaves the laptop.
  "*":
    targets: [{backend: ollama}]
