package xds

import (
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"tradewind/internal/llm"
	"tradewind/internal/wire"
)

// keyHeaders are where a client's key is looked for.
var keyHeaders = []string{"authorization", "x-api-key", "api-key"}

// credentialParameters are query parameters in which clients send keys.
var credentialParameters = []string{"key", "api_key", "api-key", "apikey", "access_token", "subscription-key"}

// clientOnlyHeaders are credentials, account names and facts about the client that are no backend's business.
// Without accept-encoding, replies stay readable. Some servers answer an unknown Origin with 403.
var clientOnlyHeaders = append([]string{
	"accept-encoding", "cookie", "origin", "proxy-authorization", "x-goog-api-key", "x-goog-user-project",
	"x-amz-security-token", "ocp-apim-subscription-key", "openai-organization", "openai-project",
	"anthropic-organization-id", "anthropic-workspace-id", "forwarded", "x-real-ip",
}, keyHeaders...)

// frontRoutesName sets apart the routes of a listener beyond loopback. Routes and listeners change at different
// moments, or one without the other, and such a listener must never be given routes that ask for no key.
func (b *builder) frontRoutesName() string {
	if b.view.edge || b.config.Gateway.Listen.Addr().IsLoopback() {
		return frontStage
	}
	return frontStage + "_exposed"
}

func (b *builder) frontRoutes() *routev3.RouteConfiguration {
	host := b.virtualHost(frontStage, "*")
	host.IncludeRequestAttemptCount = true
	host.TypedPerFilterConfig = map[string]*anypb.Any{bufferFilter: bufferUpTo(b.config.Gateway.MaxBody)}
	routes := &routev3.RouteConfiguration{
		Name: b.frontRoutesName(), VirtualHosts: []*routev3.VirtualHost{host}, IgnorePortInHostMatching: true,
		ResponseHeadersToRemove: []string{wire.RetryHeader, wire.TargetHeader},
	}
	b.allowOrigins(host)
	forbid := func(match *routev3.RouteMatch, message string) *routev3.Route {
		return refuse(match, &llm.Error{Status: http.StatusForbidden, Code: llm.CodeForbidden, Message: message})
	}

	switch {
	case len(b.config.Tenants) > 0:
		host.TypedPerFilterConfig[keyFilter] = tenantsBy(keyHeaders, b.tenantKeys())
		if trusted := b.trustedRoute(); trusted != nil {
			host.Routes = append(host.Routes, cleaningQuery(trusted)...)
		}
		host.Routes = append(host.Routes, cleaningQuery(b.frontRoute())...)
	case b.view.edge:
		host.Routes = append(host.Routes, forbid(anyPath(), "Behind an edge the gateway needs tenants, and its config has none."))
	default:
		// Any web page can make a browser call loopback, or rebind its own name to it.
		host.Domains = slices.Compact(slices.Sorted(slices.Values(
			[]string{"localhost", "127.0.0.1", "[::1]", hostOf(b.config.Gateway.Listen.Addr())})))
		foreignOrigin := anyPath(append(b.unlistedOrigin(), headerIsNot("origin", regex(`https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?`)))...)
		host.Routes = append(host.Routes, forbid(foreignOrigin, "A gateway without tenants refuses requests from other sites' pages."))
		host.Routes = append(host.Routes, cleaningQuery(b.frontRoute())...)
		routes.VirtualHosts = append(routes.VirtualHosts, &routev3.VirtualHost{
			Name: "foreign", Domains: []string{"*"},
			Routes: []*routev3.Route{forbid(anyPath(), "A gateway without tenants answers only to a loopback Host, such as localhost.")},
		})
	}
	return routes
}

func hostOf(address netip.Addr) string {
	if address.Is6() {
		return "[" + address.String() + "]"
	}
	return address.String()
}

func (b *builder) frontRoute() *routev3.Route {
	action := toCluster(attemptStage)
	// The attempt stage keeps the real time. This only frees a stream whose client has stopped reading.
	action.IdleTimeout = durationpb.New(b.longestRequest() + time.Minute)
	action.RetryPolicy = &routev3.RetryPolicy{
		RetryOn:          "retriable-headers,reset",
		NumRetries:       wrapperspb.UInt32(uint32(b.config.Gateway.Attempts - 1)),
		RetryBackOff:     &routev3.RetryPolicy_RetryBackOff{BaseInterval: durationpb.New(time.Millisecond), MaxInterval: durationpb.New(2 * time.Millisecond)},
		RetriableHeaders: []*routev3.HeaderMatcher{headerIs(wire.RetryHeader, prefix(wire.RetryYes)), headerIs(wire.RetryHeader, regex(wire.RetriableStamp))},
	}
	route := forward(anyPath(), action)
	route.Metadata = metadataOf(map[string]any{"code": llm.CodeGateway, "max_body": strconv.FormatInt(b.config.Gateway.MaxBody, 10)})
	route.RequestHeadersToAdd = []*corev3.HeaderValueOption{setHeader("content-type", "application/json")}
	if b.record.AnyTrial() {
		route.RequestHeadersToAdd = append(route.RequestHeadersToAdd, setHeader(wire.ArrivalHeader, "%START_TIME(%s%9f)%"))
	}
	route.ResponseHeadersToAdd = []*corev3.HeaderValueOption{setHeader(wire.AttemptsHeader, "%UPSTREAM_REQUEST_ATTEMPT_COUNT%")}
	route.RequestHeadersToRemove = slices.Clone(clientOnlyHeaders)
	// With tenants, the key filter has overwritten whatever the client put in TenantHeader.
	if len(b.config.Tenants) == 0 {
		route.RequestHeadersToRemove = append(route.RequestHeadersToRemove, wire.TenantHeader)
	}
	if named := b.config.Gateway.TenantHeader; named != nil && named.Name != wire.TenantHeader {
		route.RequestHeadersToRemove = append(route.RequestHeadersToRemove, named.Name)
	}
	return route
}

// cleaningQuery puts a twin before route that removes credentials from a query string. The many requests that
// have none are spared the script.
func cleaningQuery(route *routev3.Route) []*routev3.Route {
	twin := proto.CloneOf(route)
	twin.Match.Headers = append(twin.Match.Headers, headerIs(":path", contains("?")))
	twin.TypedPerFilterConfig = map[string]*anypb.Any{queryFilter: pack(luaContext(nil))}
	maps.Copy(twin.TypedPerFilterConfig, route.GetTypedPerFilterConfig())
	return []*routev3.Route{twin, route}
}

func (b *builder) longestRequest() (longest time.Duration) {
	for _, model := range b.config.Models {
		longest = max(longest, model.Timeouts.Total)
	}
	return longest
}
