package xds

import (
	"net/http"
	"slices"
	"time"

	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	healthcheckv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/health_check/v3"
	tlsinspectorv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/listener/tls_inspector/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"tradewind/internal/wire"
)

// Envoy answers for readiness itself, since it serves without extprocs, Redis and xds, and nothing serves without it.

const (
	drainFilter   = "drain_check"
	plainStage    = frontStage + "_plain"
	plainPatience = 10 * time.Second
)

// drainCheck answers 503 once Envoy has been told to drain. Until then it leaves the answer to the routes, so that
// an Envoy that has none yet is not ready.
func drainCheck() *hcmv3.HttpFilter {
	return offByDefault(httpFilter(drainFilter, &healthcheckv3.HealthCheck{PassThroughMode: wrapperspb.Bool(true)}))
}

func readyRoute() *routev3.Route {
	route := respond(&routev3.RouteMatch{
		PathSpecifier: &routev3.RouteMatch_Path{Path: wire.ReadyPath},
		Headers:       []*routev3.HeaderMatcher{headerIs(":method", regex("GET|HEAD"))},
	}, http.StatusOK, "ready\n")
	route.TypedPerFilterConfig = map[string]*anypb.Any{drainFilter: pack(&routev3.FilterConfig{Config: &anypb.Any{}})}
	return route
}

// withReadiness answers a monitor, which has no key and may send any Host.
func withReadiness(routes *routev3.RouteConfiguration) *routev3.RouteConfiguration {
	route := readyRoute()
	route.TypedPerFilterConfig[keyFilter] = pack(&routev3.FilterConfig{Disabled: true})
	for _, host := range routes.GetVirtualHosts() {
		host.Routes = slices.Insert(host.Routes, 0, route)
	}
	return routes
}

// addPlainReadiness lets a monitor that speaks no TLS, as gdnsd's doesn't, watch the very port that clients use.
// Nothing else is served in the clear.
func addPlainReadiness(listener *listenerv3.Listener) {
	manager := connectionManager(plainStage, nil, drainCheck())
	manager.RouteSpecifier = &hcmv3.HttpConnectionManager_RouteConfig{RouteConfig: &routev3.RouteConfiguration{
		VirtualHosts: []*routev3.VirtualHost{{Name: plainStage, Domains: []string{"*"}, Routes: []*routev3.Route{
			readyRoute(), respond(anyPath(), http.StatusBadRequest, "This gateway serves HTTPS only. Use https:// in its URL.\n"),
		}}},
	}}
	manager.StreamIdleTimeout, manager.RequestTimeout = durationpb.New(plainPatience), durationpb.New(plainPatience)
	plain := listenerFor(manager).GetFilterChains()[0]
	plain.FilterChainMatch = &listenerv3.FilterChainMatch{TransportProtocol: "raw_buffer"}
	listener.FilterChains = append(listener.FilterChains, plain)
	listener.ListenerFilters = append(listener.ListenerFilters, &listenerv3.ListenerFilter{
		Name: "tls_inspector", ConfigType: &listenerv3.ListenerFilter_TypedConfig{TypedConfig: pack(&tlsinspectorv3.TlsInspector{})},
	})
}
