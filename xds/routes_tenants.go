package xds

import (
	"maps"
	"net/netip"
	"slices"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	rbacconfigv3 "github.com/envoyproxy/go-control-plane/envoy/config/rbac/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	apikeyauthv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/api_key_auth/v3"
	rbacv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/rbac/v3"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"tradewind/internal/wire"
)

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
	route.Match = anyPath(headerPresent(named.Name))
	route.TypedPerFilterConfig = map[string]*anypb.Any{
		trustFilter: pack(luaContext(map[string]any{"header": named.Name, "edge": b.view.edge})),
		keyFilter:   tenantsBy([]string{named.Name}, names),
	}
	if !b.view.edge {
		route.TypedPerFilterConfig[peerFilter] = pack(notePeerIn(named.From))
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
