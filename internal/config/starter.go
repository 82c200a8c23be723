package config

import (
	"fmt"
	"slices"
	"strings"

	"tradewind/internal/llm"
)

// Starter is a first config file.
type Starter struct {
	YAML string
	// Variables lists the environment variables that the file takes keys from.
	Variables []string
	// Model and Endpoint make a request that the file can serve.
	Model    string
	Endpoint llm.Endpoint
}

type provider struct {
	name, url, variable string
	// model is the provider's name for a model to try first.
	model string
	// hostsShared marks the providers whose model is sharedModel.
	hostsShared bool
}

// sharedModel is hosted by many providers, so it can show failover from the start.
const sharedModel = "gpt-oss-120b"

var (
	ollama    = provider{name: "ollama", url: "http://127.0.0.1:11434/v1", model: "gpt-oss:20b"}
	anthropic = provider{"anthropic", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", "claude-haiku-4-5", false}
	// The first one found takes the "*" pattern, so Anthropic, which serves only its own models, is last.
	providers = []provider{
		{"openai", "https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-4o-mini", false},
		{"openrouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "openai/gpt-oss-120b", true},
		{"together", "https://api.together.ai/v1", "TOGETHER_API_KEY", "openai/gpt-oss-120b", true},
		{"groq", "https://api.groq.com/openai/v1", "GROQ_API_KEY", "openai/gpt-oss-120b", true},
		{"fireworks", "https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY", "accounts/fireworks/models/gpt-oss-120b", true},
		{"deepinfra", "https://api.deepinfra.com/v1/openai", "DEEPINFRA_API_KEY", "openai/gpt-oss-120b", true},
		anthropic,
	}
)

const starterFormat = `# Tradewind's config. "tradewind check" finds mistakes; docs/config.md lists every field.

gateway:
  listen: 127.0.0.1:8080  # Listening beyond loopback needs tenants.

# A backend's url stands in for the client's /v1. Keys come from {env: NAME} or {file: path}.
backends:
%s
# The names that clients ask for. A pattern passes the name through, and exact names win.
models:
%s
# With tenants, each caller needs a key of its own.
# tenants:
#   my-app:
#     api_keys: [{env: MY_APP_KEY}]
`

const providerExample = `  # openai:
  #   url: https://api.openai.com/v1
  #   api_key: {env: OPENAI_API_KEY}
`

// NewStarter has a backend for each provider whose key getenv finds, or a local Ollama if there is none.
func NewStarter(getenv func(string) string) Starter {
	found := slices.DeleteFunc(slices.Clone(providers), func(p provider) bool { return strings.TrimSpace(getenv(p.variable)) == "" })
	if len(found) == 0 {
		found = []provider{ollama}
	}
	starter := Starter{Model: found[0].model, Endpoint: llm.Chat}
	switch {
	case slices.ContainsFunc(found, func(p provider) bool { return p.hostsShared }):
		starter.Model = sharedModel
	case found[0] == anthropic:
		starter.Endpoint = llm.Messages
	}

	var backends strings.Builder
	for _, p := range found {
		fmt.Fprintf(&backends, "  %s:\n    url: %s\n", p.name, p.url)
		if p == ollama {
			backends.WriteString(providerExample)
			continue
		}
		fmt.Fprintf(&backends, "    api_key: {env: %s}\n", p.variable)
		starter.Variables = append(starter.Variables, p.variable)
	}
	starter.YAML = fmt.Sprintf(starterFormat, backends.String(), starterModels(found))
	return starter
}

func starterModels(found []provider) string {
	var models strings.Builder
	for _, p := range found {
		if !p.hostsShared {
			continue
		}
		if models.Len() == 0 {
			fmt.Fprintf(&models, "  %s:\n    strategy: ordered  # The first healthy target. With prices, try score.\n    targets:\n", sharedModel)
		}
		fmt.Fprintf(&models, "      - {backend: %s, model: %s}\n", p.name, p.model)
	}
	const pattern = "  %q:\n    targets:\n      - backend: %s\n"
	if slices.Index(found, anthropic) > 0 {
		fmt.Fprintf(&models, pattern, "claude-*", anthropic.name)
	}
	fmt.Fprintf(&models, pattern, "*", found[0].name)
	return models.String()
}
