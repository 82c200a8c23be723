package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
)

var budgetKind = object("budget",
	required("usd", "US dollars for each period.", dollarsKind, func(b *routing.Budget) *float64 { return &b.USD }),
	required("per", "The period: day, week or month, in UTC.",
		enum("period", routing.Periods), func(b *routing.Budget) *routing.Period { return &b.Per }),
	optional("on_exhausted", "What happens to requests once the budget is spent: refuse (the default) or continue.",
		convert(enum("choice", []string{"refuse", "continue"}), func(_ *value, choice string, soft *bool) { *soft = choice == "continue" }),
		func(b *routing.Budget) *bool { return &b.Soft }),
)

const withoutBudget = "remove the budget"

func checkModelBudget(v *value, m *Model) {
	if v.has("budget") {
		requirePrices(v, m, "the model has a budget", withoutBudget, anyTarget)
	}
}

func checkTenantBudget(v *value, t *Tenant) {
	if !v.has("budget") {
		return
	}
	withinBoundary := func(target Target) bool {
		if deployment, placed := v.config.Deployments[target.Deployment]; placed {
			return t.Scope.Contains(deployment.Scope) || deployment.Scope == routing.Global
		}
		return v.config.Regions[v.config.Backends[target.Backend].Region].within(t.Scope, t.Compliance)
	}
	patterns := t.Models
	if len(patterns) == 0 {
		patterns = []routing.Pattern{"*"}
	}
	for _, pattern := range patterns {
		// Tenants tend to be alike, and a missing price is reported only once.
		asked := budgetedAccess{t.Scope, strings.Join(t.Compliance, " "), pattern}
		if v.budgetsChecked[asked] {
			continue
		}
		v.budgetsChecked[asked] = true
		for _, written := range v.unpricedModelsFor(pattern) {
			model := v.config.Models[written.label]
			requirePrices(written, &model, "tenant "+quote(v.label)+" has a budget", withoutBudget, withinBoundary)
		}
	}
}

type budgetedAccess struct {
	scope      routing.Scope
	compliance string
	models     routing.Pattern
}

// unpricedModelsFor finds the models that lack a price, among those that a name fitting the pattern leads to.
func (r *reader) unpricedModelsFor(allowed routing.Pattern) (models []*value) {
	if r.unpricedModels == nil {
		r.unpricedModels = map[routing.Pattern]*value{}
		for _, written := range r.top.field("models").each() {
			if slices.ContainsFunc(r.config.Models[written.label].Targets, r.config.lacksRates) {
				r.unpricedModels[routing.Pattern(written.label)] = written
			}
		}
	}
	if _, hasOwnEntry := r.config.Models[string(allowed)]; hasOwnEntry && allowed.Exact() {
		if written := r.unpricedModels[allowed]; written != nil {
			models = append(models, written)
		}
		return models
	}
	for model, written := range r.unpricedModels {
		if model.Exact() && allowed.Matches(string(model)) || !model.Exact() && overlaps(allowed, model) {
			models = append(models, written)
		}
	}
	return models
}

func (c *Config) lacksRates(t Target) bool {
	backend, _ := c.BackendOf(t)
	return t.missingRates(backend) != nil
}

func anyTarget(Target) bool { return true }

// requirePrices reports each of a model's targets that is covered and lacks a price, once.
func requirePrices(v *value, m *Model, reason, otherwise string, covered func(Target) bool) {
	if v.top.field("prices").isBroken() {
		return
	}
	for i, written := range v.field("targets").each() {
		target, price := m.Targets[i], written.field("price")
		backend, known := v.config.BackendOf(target)
		if !known || !covered(target) || v.unpriced[written] || (price.isBroken() && len(price.children) == 0) {
			continue
		}
		if missing := slices.DeleteFunc(target.missingRates(backend), price.has); len(missing) > 0 {
			v.unpriced[written] = true
			cmp.Or(price, written).failf("%s", target.askForRates(missing, reason, otherwise))
		}
	}
}

func (t Target) missingRates(backend Backend) (missing []string) {
	if t.Tariff.Input == nil {
		missing = append(missing, "input")
	}
	if embeddingsAlone := llm.EndpointSet(0).With(llm.Embeddings); t.Tariff.Output == nil && backend.Endpoints != embeddingsAlone {
		missing = append(missing, "output")
	}
	return missing
}

func (t Target) askForRates(missing []string, reason, otherwise string) string {
	noun := "backend"
	if t.Deployment != "" {
		noun = "deployment"
	}
	return fmt.Sprintf("the target on %s %s has no %s price, and %s; "+
		"write price: {input: …, output: …} in USD per million tokens (0 is a price), or %s",
		noun, quote(t.Server()), strings.Join(missing, " or "), reason, otherwise)
}
