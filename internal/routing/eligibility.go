package routing

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"tradewind/internal/llm"
)

// Access is what one request may reach. The picker and the fallback routes both get their targets from it,
// so it binds every strategy, retry and degraded mode.
type Access struct {
	Scope      Scope    `json:"scope"`
	Compliance []string `json:"compliance"`
	// Models is empty when all are allowed.
	Models []Pattern `json:"models"`
}

// Knows reports whether the record can speak for a tenant. The empty name stands for a gateway without tenants.
func (r *Record) Knows(tenant string) bool {
	return r.Tenants[tenant] != nil || tenant == "" && len(r.Tenants) == 0
}

// AccessOf narrows a tenant's access by the scope that the request asked for, if any.
func (r *Record) AccessOf(tenantName, askedScope string) (Access, *llm.Error) {
	if !r.Knows(tenantName) {
		return Access{}, llm.Errorf(http.StatusForbidden, llm.CodeForbidden, "The gateway does not know this tenant.")
	}
	access := Access{Scope: Global}
	if tenant := r.Tenants[tenantName]; tenant != nil {
		if access = tenant.Access; !tenant.AnyGateway && !access.Scope.Contains(r.Scope) {
			return Access{}, llm.Errorf(http.StatusForbidden, llm.CodeForbidden,
				"This tenant is bound to scope %s, and this gateway lies outside it. Use a gateway within the scope.", access.Scope)
		}
	}
	if askedScope == "" {
		return access, nil
	}
	asked, valid := ParseScope(askedScope)
	switch {
	case !valid:
		return Access{}, ErrInvalidScope
	case access.Scope.Contains(asked):
		access.Scope = asked
	case asked != Global:
		return Access{}, llm.Errorf(http.StatusForbidden, llm.CodeForbidden,
			"x-tradewind-scope asks for %s, which lies outside this tenant's scope %s.", asked, access.Scope)
	}
	return access, nil
}

// ErrInvalidScope refuses a scope header that names no scope, since a guess could let data out.
var ErrInvalidScope = llm.Errorf(http.StatusBadRequest, llm.CodeInvalidScope, "x-tradewind-scope must be one of %v.", Scopes)

// AllowsModel reports whether a client may ask for name.
func (a Access) AllowsModel(name string) bool {
	return len(a.Models) == 0 || slices.ContainsFunc(a.Models, func(p Pattern) bool { return p.Matches(name) })
}

// ModelFor finds the model that serves name. One that is off limits looks like one that does not exist.
func (r *Record) ModelFor(access Access, name string) (*Model, *llm.Error) {
	if model := r.findModel(name); model != nil && access.AllowsModel(name) {
		return model, nil
	}
	return nil, llm.Errorf(http.StatusNotFound, llm.CodeUnknownModel,
		"The model %q does not exist or you may not use it. GET /v1/models lists yours.", name)
}

// ModelNames lists the exact names that access allows and that some backend within it serves.
func (r *Record) ModelNames(access Access) []string {
	var names []string
	add := func(name Pattern) {
		model, refusal := r.ModelFor(access, string(name))
		if name.Exact() && refusal == nil &&
			slices.ContainsFunc(model.Targets, func(t *Target) bool { return access.boundary(t.Backend) == eligible }) {
			names = append(names, string(name))
		}
	}
	for _, model := range r.Models {
		add(model.Name)
	}
	for _, name := range access.Models {
		add(name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// exclusion is why a target may not serve a request.
type exclusion uint8

const (
	eligible exclusion = iota
	outOfScope
	notCompliant
	lacksEndpoint
	weightless
	refusedByEnvoy
	numExclusions
)

// Allows reports whether target may serve a request.
func (a Access) Allows(target *Target, endpoint llm.Endpoint) bool {
	return a.exclude(target, endpoint) == eligible
}

func (a Access) exclude(target *Target, endpoint llm.Endpoint) exclusion {
	switch boundary := a.boundary(target.Backend); {
	case boundary != eligible:
		return boundary
	case !target.Backend.Endpoints.Has(endpoint):
		return lacksEndpoint
	case target.Weight == 0 && target.Model.Strategy == Weighted:
		return weightless
	case target.Backend.Cluster == "":
		return refusedByEnvoy
	}
	return eligible
}

func (a Access) boundary(backend *Backend) exclusion {
	if !a.Scope.Contains(backend.Scope) {
		return outOfScope
	}
	for _, regime := range a.Compliance {
		if !slices.Contains(backend.Compliance, regime) {
			return notCompliant
		}
	}
	return eligible
}

// Constraints says what keeps a request from the rest of a model's targets. It is empty when nothing does.
func (a Access) Constraints(model *Model, endpoint llm.Endpoint) string {
	var counts [numExclusions]int
	for _, target := range model.Targets {
		counts[a.exclude(target, endpoint)]++
	}
	reasons := [numExclusions]string{
		outOfScope:     "outside scope " + string(a.Scope),
		notCompliant:   "without compliance " + strings.Join(a.Compliance, ", "),
		lacksEndpoint:  "without the endpoint " + endpoint.Path(),
		weightless:     "with weight 0",
		refusedByEnvoy: "whose settings Envoy refused",
	}
	var parts []string
	for why := eligible + 1; why < numExclusions; why++ {
		if counts[why] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[why], reasons[why]))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return " Backends ruled out: " + strings.Join(parts, "; ") + "."
}

// NoBackend is the error for a request that no target of its model may serve.
func (a Access) NoBackend(model *Model, endpoint llm.Endpoint) *llm.Error {
	return llm.Errorf(http.StatusServiceUnavailable, llm.CodeNoBackend,
		"No backend may serve this request to model %q.%s", model.Name, a.Constraints(model, endpoint))
}
