package xds

import (
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	corsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/cors/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"tradewind/internal/wire"
)

// exposedHeaders are ours, and those by which SDKs decide when to try again.
var exposedHeaders = []string{
	wire.BackendHeader, wire.RegionHeader, wire.ModelHeader, wire.AttemptsHeader, "x-request-id", "retry-after", "retry-after-ms", "x-should-retry",
}

// corsFilter comes first, so that a preflight needs no key and every refusal passes it on the way out.
func corsFilter() *hcmv3.HttpFilter { return httpFilter("cors", &corsv3.Cors{}) }

// allowOrigins turns the filter on. Without origins, Envoy does not even create it for a request.
func (b *builder) allowOrigins(host *routev3.VirtualHost) {
	if len(b.config.Gateway.CORS) == 0 {
		return
	}
	policy := &corsv3.CorsPolicy{
		// For "*", Envoy repeats the headers that were asked for. SDKs send many of their own.
		AllowMethods: "GET, POST", AllowHeaders: "*", ExposeHeaders: strings.Join(exposedHeaders, ", "), MaxAge: "7200",
		AllowPrivateNetworkAccess: wrapperspb.Bool(true),
	}
	for _, origin := range b.config.Gateway.CORS {
		policy.AllowOriginStringMatch = append(policy.AllowOriginStringMatch, exact(origin))
	}
	host.TypedPerFilterConfig[corsFilter().GetName()] = pack(policy)
	host.ResponseHeadersToAdd = append(host.ResponseHeadersToAdd, &corev3.HeaderValueOption{Header: &corev3.HeaderValue{Key: "vary", Value: "origin"}})
}

// unlistedOrigin matches a request whose Origin is none of the listed ones.
func (b *builder) unlistedOrigin() (matchers []*routev3.HeaderMatcher) {
	for _, origin := range b.config.Gateway.CORS {
		matchers = append(matchers, headerIsNot("origin", exact(origin)))
	}
	return matchers
}
