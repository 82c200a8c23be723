package xds

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
	"tradewind/internal/wire"
)

// read_model.lua leaves these in the metadata. It sets foundField if the body names a model, modelField only if the
// tenant may use that model, and barredPrefix plus the name of each fallback model that the tenant may not use.
const (
	foundField   = "first"
	modelField   = "model"
	barredPrefix = "barred "
)

// routesWithin are those of every tenant with one scope and compliance.
func (b *builder) routesWithin(access routing.Access, capped bool) []*routev3.Route {
	routes := unservedRoutes()
	if capped {
		return append(routes, refuseCapped(anyPath()))
	}
	for _, name := range slices.Sorted(maps.Keys(b.record.Models)) {
		if model := b.record.Models[name]; model.Name.Exact() {
			routes = append(routes, b.modelRoutes(access, model)...)
		}
	}
	for _, model := range b.record.Patterns() {
		routes = append(routes, b.modelRoutes(access, model)...)
	}
	return append(routes,
		refuse(callTo(llm.AllEndpoints, fieldPresent(foundField)), llm.Errorf(http.StatusNotFound, llm.CodeUnknownModel,
			"The model does not exist or you may not use it. GET /v1/models lists yours.")),
		refuse(anyPath(), llm.Errorf(http.StatusBadRequest, llm.CodeInvalidBody,
			`The request body must be a JSON object with exactly one top-level "model" field, which holds a name.`)),
	)
}

// unservedRoutes refuse all but a POST to an endpoint, so that the many routes after them need not test for one.
func unservedRoutes() []*routev3.Route {
	var noEndpoint []*routev3.HeaderMatcher
	for endpoint := range llm.NumEndpoints {
		noEndpoint = append(noEndpoint, headerIsNot(":path", exact(endpoint.Path())), headerIsNot(":path", prefix(endpoint.Path()+"?")))
	}
	return []*routev3.Route{
		refuse(methodAt(http.MethodGet, llm.ModelsPath), llm.Errorf(http.StatusServiceUnavailable, llm.CodeGateway,
			"This tenant's models can't be listed while no extproc is running. They can still be called.")),
		refuse(anyPath(headerIs(":method", exact(http.MethodGet)), headerIs(":path", prefix(llm.ModelsPath+"/"))),
			llm.Errorf(http.StatusServiceUnavailable, llm.CodeGateway, "One model can't be looked up while no extproc is running. GET /v1/models still lists yours.")),
		refuse(anyPath(headerIsNot(":method", exact(http.MethodPost))), llm.ErrUnknownPath),
		refuse(anyPath(noEndpoint...), llm.ErrUnknownPath),
	}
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
	return append(matchers, fieldPresent(modelField)...)
}

func fieldPresent(name string) []*matcherv3.MetadataMatcher {
	return []*matcherv3.MetadataMatcher{ticketField(name, &matcherv3.ValueMatcher{MatchPattern: &matcherv3.ValueMatcher_PresentMatch{PresentMatch: true}})}
}

// callTo is for a route that comes after unservedRoutes. Envoy compiles each route's expression, so most have none.
func callTo(endpoints llm.EndpointSet, metadata []*matcherv3.MetadataMatcher, headers ...*routev3.HeaderMatcher) *routev3.RouteMatch {
	match := anyPath(headers...)
	if match.DynamicMetadata = metadata; endpoints == llm.AllEndpoints {
		return match
	}
	var suffixes []string
	for endpoint := range llm.NumEndpoints {
		if endpoints.Has(endpoint) {
			suffixes = append(suffixes, regexp.QuoteMeta(endpoint.Suffix()))
		}
	}
	match.PathSpecifier = &routev3.RouteMatch_SafeRegex{SafeRegex: regex(llm.BasePath + "(?:" + strings.Join(suffixes, "|") + ")").GetSafeRegex()}
	return match
}
