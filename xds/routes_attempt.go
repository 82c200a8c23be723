package xds

import (
	"net/http"
	"slices"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	luav3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/lua/v3"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"

	"tradewind/internal/llm"
	"tradewind/internal/wire"
)

// attemptRoutes follow the extproc's pick, and hand an attempt without one to the fallback stage.
func (b *builder) attemptRoutes() *routev3.RouteConfiguration {
	host := b.virtualHost(attemptStage, "*")
	if addresses := b.extprocAddresses(); len(addresses) > 1 || needsDNS(addresses[0]) {
		host.TypedPerFilterConfig = map[string]*anypb.Any{pickFilter: pack(pickWithAffinity())}
	}
	for _, idle := range b.idleTimeouts() {
		host.Routes = append(host.Routes, streamRoute(headerIs(wire.IdleHeader, exact(wire.IdleValue(idle))), idle))
	}
	host.Routes = append(host.Routes,
		// For a moment after a reload, an extproc may name a timeout that no route has.
		streamRoute(headerPresent(wire.IdleHeader), 0),
		pickedRoute(),
	)
	for endpoint := range llm.NumEndpoints {
		if endpoint.Streams() {
			route := unpickedRoute(methodAt(http.MethodPost, endpoint.Path()))
			sieve := luaContext(map[string]any{wire.TicketSieve: llm.SieveNumber(endpoint, false)})
			sieve.Override = runSieve
			route.TypedPerFilterConfig = map[string]*anypb.Any{sieveFilter: pack(sieve)}
			host.Routes = append(host.Routes, route)
		}
	}
	host.Routes = append(host.Routes, unpickedRoute(anyPath()))
	return &routev3.RouteConfiguration{Name: attemptStage, VirtualHosts: []*routev3.VirtualHost{host}}
}

func (b *builder) idleTimeouts() (timeouts []time.Duration) {
	for _, model := range b.record.Models {
		timeouts = append(timeouts, model.Silence())
	}
	slices.Sort(timeouts)
	return slices.Compact(timeouts)
}

var runSieve = &luav3.LuaPerRoute_Name{Name: sieveFilter}

// pickedRoute has no timeout of its own: the extproc sends what is left of the request's in a header.
func pickedRoute(headers ...*routev3.HeaderMatcher) *routev3.Route {
	route := forward(anyPath(append(headers, headerPresent(wire.ClusterHeader))...), &routev3.RouteAction{
		ClusterSpecifier:     &routev3.RouteAction_ClusterHeader{ClusterHeader: wire.ClusterHeader},
		HostRewriteSpecifier: backendsOwnHost,
		Timeout:              durationpb.New(0),
	})
	route.ResponseHeadersToAdd = []*corev3.HeaderValueOption{setHeader(wire.RetryHeader, verdictStamp), setHeader(wire.TargetHeader, ticketTarget)}
	return route
}

func streamRoute(header *routev3.HeaderMatcher, idle time.Duration) *routev3.Route {
	route := pickedRoute(header)
	route.GetRoute().IdleTimeout = durationpb.New(idle)
	route.TypedPerFilterConfig = map[string]*anypb.Any{sieveFilter: pack(&luav3.LuaPerRoute{Override: runSieve})}
	return route
}

func unpickedRoute(match *routev3.RouteMatch) *routev3.Route {
	action := toCluster(fallbackStage)
	// The Host picks the tenant's routes there, so the client's must not get through.
	action.HostRewriteSpecifier = &routev3.RouteAction_HostRewriteLiteral{HostRewriteLiteral: fallbackStage}
	return forward(match, action)
}
