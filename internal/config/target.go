package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
)

// MaxWeight keeps the sum of a model's weights within what Envoy takes.
const MaxWeight = 10000

var targetKind = object("target",
	required("backend", "The name of an entry under backends.",
		backendReference, func(t *Target) *string { return &t.Backend }),
	optional("model", "The backend's name for the model. Unset, the client's name passes through.",
		checkedText("the backend's name for the model", checkBackendModel), func(t *Target) *string { return &t.Model }),
	optional("price", "What the target charges. Needed where a strategy compares the prices of several.",
		priceKind, func(t *Target) *routing.Price { return &t.Price }),
	optional("weight", "The target's share under weighted, and under any strategy while no extproc is up.",
		integer(0, MaxWeight).orElse(1), func(t *Target) *int { return &t.Weight }),
	optional("max_concurrency", "The most requests in flight on the target, or on each of its discovered replicas.",
		countKind, func(t *Target) *int { return &t.MaxConcurrency }),
	optional("context", "The longest prompt that the target takes, in tokens.",
		countKind, func(t *Target) *int { return &t.Context }),
	optional("lacks", "Features that the target does not have. Requests that use one go elsewhere.",
		listOf(enum("feature", llm.Features)), func(t *Target) *[]llm.Feature { return &t.Lacks }),
)

var priceKind = object("price",
	optional("input", "US dollars per million input tokens.", dollarsKind, func(p *routing.Price) *float64 { return &p.Input }),
	optional("cached", "US dollars per million input tokens read from the backend's cache. Unset, it is input.",
		dollarsKind, func(p *routing.Price) *float64 { return &p.Cached }),
	optional("cache_write", "US dollars per million input tokens written to the backend's cache. Unset, it is input.",
		dollarsKind, func(p *routing.Price) *float64 { return &p.CacheWrite }),
	optional("output", "US dollars per million output tokens.", dollarsKind, func(p *routing.Price) *float64 { return &p.Output }),
	optional("request", "US dollars per request.", dollarsKind, func(p *routing.Price) *float64 { return &p.Request }),
).then(func(v *value, p *routing.Price) {
	if !v.has("cached") {
		p.Cached = p.Input
	}
	if !v.has("cache_write") {
		p.CacheWrite = p.Input
	}
})

var backendReference = nameKind.then(func(v *value, name *string) {
	backends := v.config.Backends
	// With no backends at all, that is the mistake to report.
	if _, known := backends[*name]; !known && !v.broken && len(backends) > 0 {
		v.failf("unknown backend %s; %s", quote(*name), adviseDeclared(v.reader, *name, "backends", backends))
	}
})

func checkBackendModel(name string) error {
	if strings.Contains(name, "*") {
		return errors.New("this is an exact name, not a pattern; remove the field to pass the client's name through")
	}
	return checkModelPattern(name)
}

func checkDistinctTargets(v *value, m *Model) {
	lines := map[[2]string]int{}
	for i, written := range v.field("targets").each() {
		target := m.Targets[i]
		if target.Backend == "" || written.field("model").isBroken() {
			continue
		}
		identity := [2]string{target.Backend, cmp.Or(target.Model, v.label)}
		if line, repeated := lines[identity]; repeated {
			written.failf("the target on line %d has the same backend and model; remove one, and use weight for a larger share", line)
			continue
		}
		lines[identity] = written.at.Line
	}
}

// checkPrices asks for every price that a strategy will compare, since any stand-in for a missing one
// would steer traffic and money.
func checkPrices(v *value, m *Model) {
	if len(m.Targets) < 2 || !m.Strategy.Priced() || v.field("strategy").isBroken() {
		return
	}
	embeddingsAlone := llm.EndpointSet(0).With(llm.Embeddings)
	for i, written := range v.field("targets").each() {
		name, price := m.Targets[i].Backend, written.field("price")
		backend, known := v.config.Backends[name]
		if !known || (price.isBroken() && len(price.children) == 0) {
			continue
		}
		var missing []string
		if !price.has("input") {
			missing = append(missing, "input")
		}
		if !price.has("output") && backend.Endpoints != embeddingsAlone {
			missing = append(missing, "output")
		}
		if len(missing) > 0 {
			cmp.Or(price, written).failf("the target on backend %s has no %s price, and strategy %s compares prices; "+
				"write price: {input: …, output: …} in USD per million tokens (0 is a price), or use strategy ordered or weighted",
				quote(name), strings.Join(missing, " or "), m.Strategy)
		}
	}
}

func checkWeights(v *value, m *Model) {
	if m.Strategy == routing.Weighted && len(m.Targets) > 0 && !slices.ContainsFunc(m.Targets, func(t Target) bool { return t.Weight > 0 }) {
		v.field("targets").failf("every weight is 0, so strategy weighted has nothing to pick; raise one")
	}
}
