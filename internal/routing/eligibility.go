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

	// origin is the one backend that may serve the request, if it is not empty.
	origin string
	// onTrial names the model whose trial the request takes part in, if any.
	onTrial Pattern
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

// priorityOf lets a request lower its tenant's priority. Without tenants, the one caller may choose freely.
func (r *Record) priorityOf(tenantName, asked string) (Priority, *llm.Error) {
	usual, highest := Normal, High
	if tenant := r.Tenants[tenantName]; tenant != nil {
		usual, highest = tenant.Priority, tenant.Priority
	}
	if asked == "" {
		return usual, nil
	}
	priority, valid := ParsePriority(asked)
	if !valid {
		return 0, llm.Errorf(http.StatusBadRequest, llm.CodeInvalidPriority, "x-tradewind-priority must be one of %v.", Priorities)
	}
	return min(priority, highest), nil
}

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
	lacksState
	lacksEndpoint
	lacksFeature
	weightless
	disabled
	drained
	refusedByEnvoy
	noReplica
	numExclusions
)

// Allows reports whether target may serve a request whose needs are not known.
func (a Access) Allows(target *Target, endpoint llm.Endpoint) bool {
	return a.exclude(target, endpoint, nil) == eligible
}

func (req *Request) allows(target *Target) bool {
	return req.Access.exclude(target, req.Endpoint, req.Needs) == eligible
}

func (a Access) exclude(target *Target, endpoint llm.Endpoint, needs []llm.Feature) exclusion {
	switch backend, boundary := target.Backend, a.boundary(target.Backend); {
	case backend.Shard != nil && backend.Shard.Pool == "":
		return noReplica
	case boundary != eligible:
		return boundary
	case a.origin != "" && a.origin != target.BackendName:
		return lacksState
	case !backend.Endpoints.Has(endpoint):
		return lacksEndpoint
	case slices.ContainsFunc(needs, func(need llm.Feature) bool { return slices.Contains(target.Lacks, need) }):
		return lacksFeature
	case target.Weight == 0 && a.modelOf(target).Strategy == Weighted:
		return weightless
	case backend.Disabled:
		return disabled
	case backend.Drain != nil && backend.Drain.Moved >= 1:
		return drained
	case backend.Cluster == "":
		return refusedByEnvoy
	case backend.isEmptyShard():
		return noReplica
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

// reasons complete a phrase that starts with a number of backends.
func (a Access) reasons(endpoint llm.Endpoint, needs []llm.Feature) [numExclusions]string {
	return [numExclusions]string{
		outOfScope:     "outside scope " + string(a.Scope),
		notCompliant:   "without compliance " + strings.Join(a.Compliance, ", "),
		lacksState:     "without the earlier response that this one continues, which is at " + a.origin,
		lacksEndpoint:  "without the endpoint " + endpoint.Path(),
		lacksFeature:   fmt.Sprintf("lacking some of %v", needs),
		disabled:       "disabled by the operator",
		drained:        "drained by the operator",
		weightless:     "with weight 0",
		refusedByEnvoy: "whose settings Envoy refused",
		noReplica:      "with no replica ready",
	}
}

// constraints says what keeps a request from the rest of a model's targets. It is empty when nothing does.
func (a Access) constraints(model *Model, endpoint llm.Endpoint, needs []llm.Feature) string {
	var counts [numExclusions]int
	for _, target := range model.Targets {
		counts[a.exclude(target, endpoint, needs)]++
	}
	reasons := a.reasons(endpoint, needs)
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
func (req *Request) NoBackend() *llm.Error {
	status, code := http.StatusServiceUnavailable, llm.CodeNoBackend
	if slices.ContainsFunc(req.Model.Targets, func(t *Target) bool { return req.Access.Allows(t, req.Endpoint) }) {
		// Only what the request needs stands in its way, so trying it again won't help.
		status, code = http.StatusBadRequest, llm.CodeUnsupported
	}
	return llm.Errorf(status, code, "No backend may serve this request to model %q.%s",
		req.Model.Name, req.Access.constraints(req.Model, req.Endpoint, req.Needs))
}
