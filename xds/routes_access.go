package xds

import (
	"fmt"
	"maps"
	"net/http"
	"slices"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
	"tradewind/internal/wire"
)

// The answers to GET /v1/models of tenants that have models of their own are all that could grow as tenants times
// models. They are made until listingBudget is used up; each costs the number of models, plus listOverhead.
const listingBudget, listOverhead = 100_000, 100

// fallbackIndex holds the fallback's virtual hosts, and the tables by which read_model.lua finds a request's.
// Tenants with one boundary share a host, whatever models each may use.
type fallbackIndex struct {
	*builder
	hosts  []*routev3.VirtualHost
	tables map[string]any
	// names has the name of each host and table, by what it was made from.
	names map[string]string
	// listed is what has been used of listingBudget.
	listed int
}

// fallbackRoutes serve while no extproc does.
func (b *builder) fallbackRoutes() *routev3.RouteConfiguration {
	_, unknownTenant := b.record.AccessOf("no such tenant", "")
	x := &fallbackIndex{builder: b, hosts: []*routev3.VirtualHost{b.virtualHost(fallbackStage, "*")}, tables: map[string]any{}, names: map[string]string{}}
	x.hosts[0].Routes = []*routev3.Route{refuse(anyPath(), unknownTenant)}

	tenants := slices.Sorted(maps.Keys(b.record.Tenants))
	if len(tenants) == 0 {
		tenants = []string{""}
	}
	for _, tenant := range tenants {
		x.tables["tenant "+tenant] = x.accessTable(tenant)
	}
	x.tables["fallbacks"] = b.fallbackNames()
	return &routev3.RouteConfiguration{
		Name: fallbackStage, VirtualHosts: x.hosts,
		TypedPerFilterConfig:           map[string]*anypb.Any{readFilter: pack(luaContext(x.tables)), bufferFilter: bufferUpTo(b.innerBodyLimit())},
		MaxDirectResponseBodySizeBytes: wrapperspb.UInt32(64 << 20),
	}
}

// once returns the name of the table or host that key stands for, and calls add with it the first time.
func (x *fallbackIndex) once(key string, add func(name string)) string {
	if x.names[key] == "" {
		x.names[key] = fmt.Sprint("access-", len(x.names))
		add(x.names[key])
	}
	return x.names[key]
}

func (x *fallbackIndex) host(key string, routes func() []*routev3.Route) string {
	return x.once(key, func(name string) {
		host := x.virtualHost(name, name)
		host.Routes = routes()
		x.hosts = append(x.hosts, host)
	})
}

func (x *fallbackIndex) accessTable(name string) string {
	tenant := x.config.Tenants[name]
	capped := tenant.Budget.Caps()
	boundary := fmt.Sprintf("%s %q %t", tenant.Scope, tenant.Compliance, tenant.AnyGateway)
	listing := fmt.Sprintf("%s %q", boundary, tenant.Models)
	return x.once(fmt.Sprint("tenant ", listing, capped), func(table string) {
		calls := x.byScope(fmt.Sprint("calls ", boundary, capped), name, func(access routing.Access) string {
			access.Models = nil
			return x.host(fmt.Sprintf("call %s %q %t", access.Scope, access.Compliance, capped), func() []*routev3.Route { return x.routesWithin(access, capped) })
		})
		fields := map[string]any{"calls": calls, "lists": calls}
		if len(tenant.Models) == 0 || x.listed < listingBudget {
			fields["lists"] = x.byScope("lists "+listing, name, x.listHost)
		}
		if len(tenant.Models) > 0 {
			fields["models"] = patternParts(tenant.Models)
		}
		x.tables[table] = fields
	})
}

// byScope makes the table of the hosts that a tenant's scope headers lead to.
func (x *fallbackIndex) byScope(key, tenant string, hostOf func(routing.Access) string) string {
	refusing := func(refusal *llm.Error) string {
		return x.host("refuse "+refusal.Message, func() []*routev3.Route { return []*routev3.Route{refuse(anyPath(), refusal)} })
	}
	return x.once(key, func(table string) {
		hosts := map[string]any{"invalid": refusing(routing.ErrInvalidScope)}
		for _, scope := range append([]routing.Scope{""}, routing.Scopes...) {
			if access, refusal := x.record.AccessOf(tenant, string(scope)); refusal != nil {
				hosts["scope "+string(scope)] = refusing(refusal)
			} else {
				hosts["scope "+string(scope)] = hostOf(access)
			}
		}
		x.tables[table] = hosts
	})
}

func (x *fallbackIndex) listHost(access routing.Access) string {
	return x.host(fmt.Sprintf("list %s %q %q", access.Scope, access.Compliance, access.Models), func() []*routev3.Route {
		if len(access.Models) > 0 {
			x.listed += len(x.record.Models) + listOverhead
		}
		names := x.record.ModelNames(access)
		routes := []*routev3.Route{
			respond(methodAt(http.MethodGet, llm.ModelsPath, headerPresent(wire.AnthropicHeader)), http.StatusOK, string(llm.ModelList(llm.Anthropic, names))),
			respond(methodAt(http.MethodGet, llm.ModelsPath), http.StatusOK, string(llm.ModelList(llm.OpenAI, names))),
		}
		for _, route := range routes {
			route.ResponseHeadersToAdd = []*corev3.HeaderValueOption{setHeader("content-type", "application/json")}
		}
		return append(routes, unservedRoutes()...)
	})
}

// patternParts gives an exact name as it is, and any other pattern as what a name must start with, contain and end with.
func patternParts(patterns []routing.Pattern) (list []any) {
	for _, pattern := range patterns {
		if start, middle, end := pattern.Parts(); pattern.Exact() {
			list = append(list, string(pattern))
		} else {
			list = append(list, []any{start, middle, end})
		}
	}
	return list
}

func (b *builder) fallbackNames() (names []any) {
	isFallback := map[string]bool{}
	for _, model := range b.record.Models {
		isFallback[model.Fallback] = true
	}
	delete(isFallback, "")
	for _, name := range slices.Sorted(maps.Keys(isFallback)) {
		names = append(names, name)
	}
	return names
}
