package xds

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
	"tradewind/internal/wire"
)

// modelField is where read_model.lua leaves the name that it found.
const modelField = "model"

// fallbackRoutes serve while no extproc does. Each distinct access gets a virtual host, and read_model.lua looks
// up which one a tenant and its scope header lead to.
func (b *builder) fallbackRoutes() *routev3.RouteConfiguration {
	_, unknownTenant := b.record.AccessOf("no such tenant", "")
	hosts := []*routev3.VirtualHost{b.virtualHost(fallbackStage, "*")}
	hosts[0].Routes = []*routev3.Route{refuse(anyPath(), unknownTenant)}

	hostNames := map[string]string{}
	hostFor := func(access routing.Access, capped bool, refusal *llm.Error) string {
		key := fmt.Sprintf("%q %t %v", access, capped, refusal)
		if hostNames[key] == "" {
			name := fmt.Sprintf("access-%d", len(hosts))
			host := b.virtualHost(name, name)
			if refusal != nil {
				host.Routes = []*routev3.Route{refuse(anyPath(), refusal)}
			} else {
				host.Routes = b.routesWithin(access, capped)
			}
			hostNames[key], hosts = name, append(hosts, host)
		}
		return hostNames[key]
	}

	tenants := slices.Sorted(maps.Keys(b.record.Tenants))
	if len(tenants) == 0 {
		tenants = []string{""}
	}
	lookup := map[string]any{}
	for _, tenant := range tenants {
		byScope := map[string]any{"invalid": hostFor(routing.Access{}, false, routing.ErrInvalidScope)}
		for _, scope := range append([]routing.Scope{""}, routing.Scopes...) {
			access, refusal := b.record.AccessOf(tenant, string(scope))
			byScope["scope "+string(scope)] = hostFor(access, b.config.Tenants[tenant].Budget.Caps(), refusal)
		}
		lookup["tenant "+tenant] = byScope
	}
	return &routev3.RouteConfiguration{
		Name: fallbackStage, VirtualHosts: hosts,
		TypedPerFilterConfig:           map[string]*anypb.Any{readFilter: pack(luaContext(lookup)), bufferFilter: bufferUpTo(b.innerBodyLimit())},
		MaxDirectResponseBodySizeBytes: wrapperspb.UInt32(64 << 20),
	}
}

func (b *builder) routesWithin(access routing.Access, capped bool) []*routev3.Route {
	names := b.record.ModelNames(access)
	routes := []*routev3.Route{
		respond(methodAt(http.MethodGet, llm.ModelsPath, headerPresent(wire.AnthropicHeader)), http.StatusOK, string(llm.ModelList(llm.Anthropic, names))),
		respond(methodAt(http.MethodGet, llm.ModelsPath), http.StatusOK, string(llm.ModelList(llm.OpenAI, names))),
	}
	for _, route := range routes {
		route.ResponseHeadersToAdd = []*corev3.HeaderValueOption{setHeader("content-type", "application/json")}
	}
	if capped {
		routes = append(routes, refuseCapped(postTo(llm.AllEndpoints, nil)))
	}

	for _, name := range slices.Sorted(maps.Keys(b.record.Models)) {
		if model := b.record.Models[name]; model.Name.Exact() && access.AllowsModel(name) {
			routes = append(routes, b.modelRoutes(access, model, named(model.Name))...)
		}
	}
	for _, model := range b.record.Patterns() {
		if len(access.Models) == 0 {
			routes = append(routes, b.modelRoutes(access, model, named(model.Name))...)
		}
		for _, allowed := range access.Models {
			if !allowed.Exact() || model.Name.Matches(string(allowed)) {
				routes = append(routes, b.modelRoutes(access, model, append(named(model.Name), named(allowed)...))...)
			}
		}
	}

	oneModel := anyPath(headerIs(":method", exact(http.MethodGet)), headerIs(":path", prefix(llm.ModelsPath+"/")))
	return append(routes,
		refuse(oneModel, llm.Errorf(http.StatusServiceUnavailable, llm.CodeGateway,
			"One model can't be looked up while no extproc is running. GET /v1/models still lists yours.")),
		refuse(postTo(llm.AllEndpoints, named("*")), llm.Errorf(http.StatusNotFound, llm.CodeUnknownModel,
			"The model does not exist or you may not use it. GET /v1/models lists yours.")),
		refuse(postTo(llm.AllEndpoints, nil), llm.Errorf(http.StatusBadRequest, llm.CodeInvalidBody,
			`The request body must be a JSON object with exactly one top-level "model" field, which holds a name.`)),
		refuse(anyPath(), llm.ErrUnknownPath),
	)
}

// refuseCapped answers a request under a cap, since Envoy can't know what is spent. The stamp earns another attempt,
// which a live extproc may take.
func refuseCapped(match *routev3.RouteMatch) *routev3.Route {
	route := refuse(match, llm.Errorf(http.StatusServiceUnavailable, llm.CodeGateway,
		"This request is under a budget, which can't be checked while no extproc is running."))
	route.ResponseHeadersToAdd = []*corev3.HeaderValueOption{setHeader(wire.RetryHeader, wire.RetryYes+wire.CauseUnchecked)}
	return route
}

// named matches the requests whose model fits pattern.
func named(pattern routing.Pattern) (matchers []*matcherv3.MetadataMatcher) {
	add := func(text string, match func(string) *matcherv3.StringMatcher) {
		if text != "" {
			matchers = append(matchers, ticketField(modelField,
				&matcherv3.ValueMatcher{MatchPattern: &matcherv3.ValueMatcher_StringMatch{StringMatch: match(text)}}))
		}
	}
	if pattern.Exact() {
		add(string(pattern), exact)
		return matchers
	}
	start, middle, end := pattern.Parts()
	add(start, prefix)
	add(middle, contains)
	add(end, suffix)
	return append(matchers, ticketField(modelField, &matcherv3.ValueMatcher{MatchPattern: &matcherv3.ValueMatcher_PresentMatch{PresentMatch: true}}))
}

func postTo(endpoints llm.EndpointSet, model []*matcherv3.MetadataMatcher, headers ...*routev3.HeaderMatcher) *routev3.RouteMatch {
	var suffixes []string
	for endpoint := range llm.NumEndpoints {
		if endpoints.Has(endpoint) {
			suffixes = append(suffixes, regexp.QuoteMeta(endpoint.Suffix()))
		}
	}
	match := methodAt(http.MethodPost, "", headers...)
	match.PathSpecifier = &routev3.RouteMatch_SafeRegex{SafeRegex: regex(llm.BasePath + "(?:" + strings.Join(suffixes, "|") + ")").GetSafeRegex()}
	match.DynamicMetadata = model
	return match
}
