package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
)

// MaxWeight keeps the sum of a model's weights within what Envoy takes.
const MaxWeight = 10000

var targetKind = object("target",
	optional("backend", "The name of an entry under backends. Needed unless deployment is set.",
		backendReference, func(t *Target) *string { return &t.Backend }),
	optional("deployment", "The name of an entry under deployments, in place of a backend.",
		deploymentReference, func(t *Target) *string { return &t.Deployment }),
	optional("model", "The backend's name for the model. Unset, the client's name passes through.",
		checkedText("the backend's name for the model", checkBackendModel), func(t *Target) *string { return &t.Model }),
	optional("price", "What the target charges. Needed under a budget, and where a strategy compares the prices of several.",
		tariffKind, func(t *Target) *Tariff { return &t.Tariff }),
	optional("weight", "The target's share under weighted, and under any strategy while no extproc is up.",
		integer(0, MaxWeight).orElse(1), func(t *Target) *int { return &t.Weight }),
	optional("max_concurrency", "The most requests in flight on the target, or on each of its discovered or placed replicas.",
		countKind, func(t *Target) *int { return &t.MaxConcurrency }),
	optional("context", "The longest prompt that the target takes, in tokens.",
		countKind, func(t *Target) *int { return &t.Context }),
	optional("lacks", "Features that the target does not have. Requests that use one go elsewhere.",
		listOf(enum("feature", llm.Features)), func(t *Target) *[]llm.Feature { return &t.Lacks }),
).then(func(v *value, _ *Target) {
	switch {
	case v.has("backend") && v.has("deployment"):
		v.field("deployment").failf("a target has a backend or a deployment, not both; make two targets")
	case !v.has("backend") && !v.has("deployment") && v.isMapping():
		v.failf("backend is missing. The name of an entry under backends; or write deployment: NAME.")
	}
})

// Server is the name of the target's backend or deployment. No backend shares a name with a deployment.
func (t Target) Server() string { return cmp.Or(t.Deployment, t.Backend) }

// BackendOf is the target's backend, or its deployment's template.
func (c *Config) BackendOf(t Target) (backend Backend, known bool) {
	if deployment, placed := c.Deployments[t.Deployment]; placed {
		return deployment.Backend, true
	}
	backend, known = c.Backends[t.Backend]
	return backend, known
}

// sectionUnread holds when a section is written but gave no entries, which is then the mistake to report.
func (r *reader) sectionUnread(name string, entries int) bool { return entries == 0 && r.top.has(name) }

var backendReference = nameKind.then(func(v *value, name *string) {
	backends := v.config.Backends
	_, known := backends[*name]
	switch _, placed := v.config.Deployments[*name]; {
	case known || v.broken || v.sectionUnread("backends", len(backends)):
	case placed:
		v.failf("%s is a deployment; write deployment: in place of backend:", quote(*name))
	case len(backends)+len(v.config.Deployments) > 0: // With neither, that is the mistake to report.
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
		if target.Server() == "" || written.field("model").isBroken() {
			continue
		}
		identity := [2]string{target.Server(), cmp.Or(target.Model, v.label)}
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
	if !m.comparesPrices() || v.field("strategy").isBroken() {
		return
	}
	requirePrices(v, m, m.whyPrices(), withoutPrices, anyTarget)
}

const (
	withoutPrices = "use strategy ordered or weighted"
	noWeights     = "every weight is 0, so strategy weighted has nothing to pick; raise one"
)

func (m Model) comparesPrices() bool { return len(m.Targets) > 1 && m.Strategy.Priced() }

func (m Model) whyPrices() string { return fmt.Sprintf("strategy %s compares prices", m.Strategy) }

func (m Model) lacksWeights() bool {
	return m.Strategy == routing.Weighted && len(m.Targets) > 0 && !slices.ContainsFunc(m.Targets, func(t Target) bool { return t.Weight > 0 })
}

func checkWeights(v *value, m *Model) {
	if m.lacksWeights() {
		v.field("targets").failf(noWeights)
	}
}
