package xds

import (
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	rbacconfigv3 "github.com/envoyproxy/go-control-plane/envoy/config/rbac/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	apikeyauthv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/api_key_auth/v3"
	rbacv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/rbac/v3"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"tradewind/internal/llm"
	"tradewind/internal/wire"
)

// keyHeaders are where a client's key is looked for.
var keyHeaders = []string{"authorization", "x-api-key", "api-key"}

// clientOnlyHeaders are credentials, account names and facts about the client that are no backend's business.
// Without accept-encoding, replies stay readable. Some servers answer an unknown Origin with 403.
var clientOnlyHeaders = append([]string{
	"accept-encoding", "cookie", "origin", "proxy-authorization", "x-goog-api-key", "x-goog-user-project",
	"x-amz-security-token", "ocp-apim-subscription-key", "openai-organization", "openai-project",
	"anthropic-organization-id", "anthropic-workspace-id", "forwarded", "x-real-ip",
}, keyHeaders...)

func (b *builder) frontRoutes() *routev3.RouteConfiguration {
	host := b.virtualHost(frontStage, "*")
	host.IncludeRequestAttemptCount = true
	host.TypedPerFilterConfig = map[string]*anypb.Any{bufferFilter: bufferUpTo(b.config.Gateway.MaxBody)}
	routes := &routev3.RouteConfiguration{
		Name: frontStage, VirtualHosts: []*routev3.VirtualHost{host}, IgnorePortInHostMatching: true,
		ResponseHeadersToRemove: []string{wire.RetryHeader, wire.TargetHeader},
	}
	forbid := func(match *routev3.RouteMatch, message string) *routev3.Route {
		return refuse(match, &llm.Error{Status: http.StatusForbidden, Code: llm.CodeForbidden, Message: message})
	}

	switch {
	case len(b.config.Tenants) > 0:
		host.TypedPerFilterConfig[keyFilter] = tenantsBy(keyHeaders, b.tenantKeys())
		if trusted := b.trustedRoute(); trusted != nil {
			host.Routes = append(host.Routes, trusted)
		}
		host.Routes = append(host.Routes, b.frontRoute())
	case b.view.edge:
		host.Routes = append(host.Routes, forbid(anyPath(), "Behind an edge the gateway needs tenants, and its config has none."))
	default:
		// Any web page can make a browser call loopback, or rebind its own name to it.
		host.Domains = slices.Compact(slices.Sorted(slices.Values(
			[]string{"localhost", "127.0.0.1", "[::1]", hostOf(b.config.Gateway.Listen.Addr())})))
		foreignOrigin := anyPath(headerIsNot("origin", regex(`https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?`)))
		host.Routes = append(host.Routes, forbid(foreignOrigin, "A gateway without tenants refuses requests from other sites' pages."), b.frontRoute())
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

func (b *builder) longestRequest() (longest time.Duration) {
	for _, model := range b.config.Models {
		longest = max(longest, model.Timeouts.Total)
	}
	return longest
}

// trustedRoute takes the tenant from a header. It is nil if no sender could be trusted.
func (b *builder) trustedRoute() *routev3.Route {
	named := b.config.Gateway.TenantHeader
	if named == nil || len(named.From) == 0 && !b.view.edge {
		return nil
	}
	var names []*apikeyauthv3.Credential
	for _, tenant := range slices.Sorted(maps.Keys(b.config.Tenants)) {
		names = append(names, &apikeyauthv3.Credential{Key: tenant, Client: tenant})
	}
	route := b.frontRoute()
	// Repeats of a header are matched joined by commas. One of them may be the client's, so none counts.
	route.Match = anyPath(headerIsNot(named.Name, contains(",")))
	route.TypedPerFilterConfig = map[string]*anypb.Any{keyFilter: tenantsBy([]string{named.Name}, names)}
	if !b.view.edge {
		route.TypedPerFilterConfig[peerFilter] = pack(notePeerIn(named.From))
		route.TypedPerFilterConfig[trustFilter] = pack(luaContext(map[string]any{"header": named.Name}))
	}
	return route
}

// notePeerIn refuses nobody. It notes for the trust script whether the connection comes from one of networks.
func notePeerIn(networks []netip.Prefix) *rbacv3.RBACPerRoute {
	policy := &rbacconfigv3.Policy{Permissions: []*rbacconfigv3.Permission{{Rule: &rbacconfigv3.Permission_Any{Any: true}}}}
	for _, network := range networks {
		policy.Principals = append(policy.Principals, &rbacconfigv3.Principal{Identifier: &rbacconfigv3.Principal_DirectRemoteIp{
			DirectRemoteIp: &corev3.CidrRange{AddressPrefix: network.Addr().String(), PrefixLen: wrapperspb.UInt32(uint32(network.Bits()))},
		}})
	}
	return &rbacv3.RBACPerRoute{Rbac: &rbacv3.RBAC{
		ShadowRules: &rbacconfigv3.RBAC{Policies: map[string]*rbacconfigv3.Policy{"listed": policy}},
	}}
}

func (b *builder) tenantKeys() (keys []*apikeyauthv3.Credential) {
	for _, name := range slices.Sorted(maps.Keys(b.config.Tenants)) {
		// Envoy refuses a key that is listed twice.
		for _, key := range slices.Compact(slices.Sorted(slices.Values(b.config.Tenants[name].APIKeys))) {
			keys = append(keys, &apikeyauthv3.Credential{Key: string(key), Client: name})
		}
	}
	return keys
}

func tenantsBy(headers []string, credentials []*apikeyauthv3.Credential) *anypb.Any {
	auth := &apikeyauthv3.ApiKeyAuthPerRoute{Credentials: credentials, Forwarding: &apikeyauthv3.Forwarding{Header: wire.TenantHeader}}
	for _, header := range headers {
		auth.KeySources = append(auth.KeySources, &apikeyauthv3.KeySource{Header: header})
	}
	return pack(auth)
}
