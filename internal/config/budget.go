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
	for _, written := range v.top.field("models").each() {
		if model, known := v.config.Models[written.label]; known && v.mayUse(t, routing.Pattern(written.label)) {
			requirePrices(written, &model, "tenant "+quote(v.label)+" has a budget", withoutBudget, withinBoundary)
		}
	}
}

// mayUse reports whether any name that the tenant may ask for leads to the model.
func (r *reader) mayUse(t *Tenant, model routing.Pattern) bool {
	return len(t.Models) == 0 || slices.ContainsFunc(t.Models, func(allowed routing.Pattern) bool {
		if model.Exact() {
			return allowed.Matches(string(model))
		}
		_, hasOwnEntry := r.config.Models[string(allowed)]
		return overlaps(allowed, model) && (!allowed.Exact() || !hasOwnEntry)
	})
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
