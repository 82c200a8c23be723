package config

import (
	"slices"
	"strings"

	"tradewind/internal/routing"
)

var tenantKind = object("tenant",
	optional("api_keys", "The keys that identify the tenant. Needed unless gateway.tenant_header is set.",
		listOf(secretKind).notEmpty("add a key, as in [{env: NAME}]"), func(t *Tenant) *[]Secret { return &t.APIKeys }),
	optional("scope", "The residency boundary that the tenant's requests stay within.",
		scopeKind, func(t *Tenant) *routing.Scope { return &t.Scope }),
	optional("compliance", "The labels that a region must all have to serve the tenant.",
		complianceKind, func(t *Tenant) *[]string { return &t.Compliance }),
	optional("models", "The names or patterns that the tenant may ask for; unset allows all.",
		listOf(modelReference).notEmpty("list the models that the tenant may use, or remove the field to allow all"),
		func(t *Tenant) *[]routing.Pattern { return &t.Models }),
	optional("any_gateway", "Lets the tenant's requests pass through a gateway outside its scope.",
		boolKind.orElse(false), func(t *Tenant) *bool { return &t.AnyGateway }),
	optional("limits", "The most that the tenant may send.",
		limitsKind, func(t *Tenant) *routing.Limits { return &t.Limits }),
	optional("priority", "The tenant's place among the requests that wait for room.",
		enum("priority", routing.Priorities).orElse(routing.Normal), func(t *Tenant) *routing.Priority { return &t.Priority }),
	optional("budget", "What the tenant may spend.",
		budgetKind, func(t *Tenant) *routing.Budget { return &t.Budget }),
).then(checkIdentifiable).then(claimKeys).then(checkGatewayPlaced).then(checkTenantBudget)

// gatewaySection is how a tenant learns what the file says of the gateway, even where that is broken.
func gatewaySection(tenant *value) *value { return tenant.top.field("gateway") }

func checkIdentifiable(v *value, _ *Tenant) {
	if !v.has("api_keys") && !gatewaySection(v).has("tenant_header") && v.isMapping() {
		v.failf("nothing identifies this tenant; add api_keys: [{env: NAME}], or set gateway.tenant_header")
	}
}

func claimKeys(v *value, t *Tenant) {
	var distinct []Secret
	for i, written := range v.field("api_keys").each() {
		key := t.APIKeys[i]
		switch owner, claimed := v.keyOwners[key]; {
		case written.broken:
		case !claimed:
			v.keyOwners[key] = v.label
			distinct = append(distinct, key)
		case owner != v.label:
			written.failf("tenant %s has the same key; give each tenant its own", quote(owner))
		}
	}
	t.APIKeys = distinct
}

func checkGatewayPlaced(v *value, t *Tenant) {
	if t.Scope != routing.Global && !t.AnyGateway && !v.field("any_gateway").isBroken() && !gatewaySection(v).has("region") {
		v.field("scope").failf("scope %[1]s binds the gateway too, and the gateway has no region; set gateway.region to a region "+
			"in %[1]s, or set any_gateway: true on this tenant to bind only the backends", t.Scope)
	}
}

var modelReference = convert(checkedText("a model's name or a pattern", checkModelPattern),
	func(v *value, name string, into *routing.Pattern) {
		*into = routing.Pattern(name)
		if models := v.config.Models; len(models) > 0 && !v.serves(*into) {
			v.failf("%s matches nothing under models; %s", quote(name), adviseDeclared(v.reader, name, "models", models))
		}
	})

// serves reports whether some name fits both p and an entry under models. The answer is kept, since
// tenants tend to share their patterns.
func (r *reader) serves(p routing.Pattern) bool {
	served, known := r.servedPatterns[p]
	if !known {
		served = matchesModel(p, r.config.Models) ||
			slices.ContainsFunc(r.modelPatterns, func(model routing.Pattern) bool { return overlaps(p, model) })
		r.servedPatterns[p] = served
	}
	return served
}

func matchesModel(p routing.Pattern, models map[string]Model) bool {
	if _, found := models[string(p)]; found || p.Exact() {
		return found
	}
	for name := range models {
		if p.Matches(name) {
			return true
		}
	}
	return false
}

// overlaps reports whether some name fits both p and wildcard, which is not exact.
func overlaps(p, wildcard routing.Pattern) bool {
	if p.Exact() {
		return wildcard.Matches(string(p))
	}
	// Any text may stand in the middle, so only the ends can conflict.
	prefixA, _, suffixA := p.Parts()
	prefixB, _, suffixB := wildcard.Parts()
	return (strings.HasPrefix(prefixA, prefixB) || strings.HasPrefix(prefixB, prefixA)) &&
		(strings.HasSuffix(suffixA, suffixB) || strings.HasSuffix(suffixB, suffixA))
}
