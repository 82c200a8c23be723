package xds

import (
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	bufferv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/buffer/v3"
	"github.com/envoyproxy/go-control-plane/pkg/cache/types"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

func (b *builder) routes() []types.Resource {
	return []types.Resource{withReadiness(b.frontRoutes()), b.attemptRoutes(), b.fallbackRoutes()}
}

// innerBodyLimit leaves room for a longer model name, and for Envoy 1.37, which counts a body twice on a retry.
func (b *builder) innerBodyLimit() int64 { return 2*b.config.Gateway.MaxBody + connectionBuffer }

func (b *builder) virtualHost(name, domain string) *routev3.VirtualHost {
	return &routev3.VirtualHost{Name: name, Domains: []string{domain}, RequestBodyBufferLimit: wrapperspb.UInt64(uint64(b.innerBodyLimit()))}
}

func bufferUpTo(limit int64) *anypb.Any {
	return pack(&bufferv3.BufferPerRoute{Override: &bufferv3.BufferPerRoute_Buffer{
		Buffer: &bufferv3.Buffer{MaxRequestBytes: wrapperspb.UInt32(uint32(limit))},
	}})
}

func anyPath(headers ...*routev3.HeaderMatcher) *routev3.RouteMatch {
	return &routev3.RouteMatch{PathSpecifier: &routev3.RouteMatch_Prefix{Prefix: "/"}, Headers: headers}
}

func methodAt(method, path string, headers ...*routev3.HeaderMatcher) *routev3.RouteMatch {
	return &routev3.RouteMatch{PathSpecifier: &routev3.RouteMatch_Path{Path: path}, Headers: append(headers, headerIs(":method", exact(method)))}
}

// toCluster turns off Envoy's default timeout of 15 s.
func toCluster(name string) *routev3.RouteAction {
	return &routev3.RouteAction{ClusterSpecifier: &routev3.RouteAction_Cluster{Cluster: name}, Timeout: durationpb.New(0)}
}

func forward(match *routev3.RouteMatch, action *routev3.RouteAction) *routev3.Route {
	return &routev3.Route{Match: match, Action: &routev3.Route_Route{Route: action}}
}

var backendsOwnHost = &routev3.RouteAction_AutoHostRewrite{AutoHostRewrite: wrapperspb.Bool(true)}
