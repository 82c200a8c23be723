package xds

import (
	"net/http"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	tcpproxyv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/tcp_proxy/v3"
	internalupstreamv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/internal_upstream/v3"
	rawbufferv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/raw_buffer/v3"
	metadatav3 "github.com/envoyproxy/go-control-plane/envoy/type/metadata/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"tradewind/internal/config"
	"tradewind/internal/wire"
)

// A proxied backend's connections, with their TLS, pass two internal listeners. The tunnel stage wraps each in a
// CONNECT request. The connect stage sends that to the proxy's cluster, where the password is added from SDS.
// Envoy's http_11_proxy socket would be shorter, but it takes the proxy only as an IP address, and no password.
const (
	tunnelStage  = "tradewind_tunnel"
	connectStage = "tradewind_connect"
	sharedProxy  = "tradewind_proxy"
)

// addThroughProxy finishes a backend's cluster. Only the proxy resolves the backend's name.
func (b *builder) addThroughProxy(to *upstreams, cluster *clusterv3.Cluster, name string, proxy *config.Proxy) {
	backend, via := b.config.Backends[name], sharedProxy
	if backend.Egress.Proxy != nil {
		via += "_for_" + name
	}
	if to.clusters[via] == nil {
		to.clusters[connectStage] = stageCluster(connectStage)
		b.addProxy(to, via, proxy)
	}

	cluster.Metadata = metadataOf(map[string]any{"backend": name, "destination": backend.Address(), "via": via})
	inner := cluster.GetTransportSocket()
	if inner == nil {
		inner = socketOf("envoy.transport_sockets.raw_buffer", &rawbufferv3.RawBuffer{})
	}
	cluster.TransportSocket = socketOf("envoy.transport_sockets.internal_upstream", &internalupstreamv3.InternalUpstreamTransport{
		TransportSocket: inner,
		PassthroughMetadata: []*internalupstreamv3.InternalUpstreamTransport_MetadataValueSource{{
			Name: wire.Namespace,
			Kind: &metadatav3.MetadataKind{Kind: &metadatav3.MetadataKind_Cluster_{Cluster: &metadatav3.MetadataKind_Cluster{}}},
		}},
	})
	cluster.LoadAssignment = stageCluster(tunnelStage).GetLoadAssignment()
	cluster.LoadAssignment.ClusterName = cluster.GetName()
	cluster.LoadAssignment.Endpoints[0].LbEndpoints[0].GetEndpoint().Hostname = backend.URL.Host
	to.clusters[cluster.GetName()] = cluster
}

func (b *builder) addProxy(to *upstreams, name string, proxy *config.Proxy) {
	cluster := newCluster(name)
	filters := []*hcmv3.HttpFilter{mutateRequests("scrub", mutateRemovePrefix("x-"))}
	if proxy.Authorization != "" {
		filters = append(filters, injectSecret(to, name, "proxy-authorization", proxy.Authorization))
	}
	speak(cluster, http1(filters...))
	if proxy.TLS {
		cluster.TransportSocket = transportSocket(b.upstreamTLS(to, proxy.Host(), nil))
	}
	to.addHost(cluster, &endpointv3.Endpoint{Address: addressOf(proxy.Address)})
}

// tunnelListener, like connectListener, is there with or without a proxy, so that no edit cuts a tunnel.
func tunnelListener() *listenerv3.Listener {
	fromCluster := func(field string) string { return "%DYNAMIC_METADATA(" + wire.Namespace + ":" + field + ")%" }
	listener := internalListener(&hcmv3.HttpConnectionManager{StatPrefix: tunnelStage})
	listener.FilterChains[0].Filters = []*listenerv3.Filter{{Name: "tunnel", ConfigType: &listenerv3.Filter_TypedConfig{
		TypedConfig: pack(&tcpproxyv3.TcpProxy{
			StatPrefix: tunnelStage, ClusterSpecifier: &tcpproxyv3.TcpProxy_Cluster{Cluster: connectStage}, IdleTimeout: durationpb.New(0),
			TunnelingConfig: &tcpproxyv3.TcpProxy_TunnelingConfig{
				Hostname: fromCluster("destination"), HeadersToAdd: []*corev3.HeaderValueOption{setHeader(wire.ClusterHeader, fromCluster("via"))},
			},
		}),
	}}}
	return listener
}

func connectListener() *listenerv3.Listener {
	route := forward(
		&routev3.RouteMatch{PathSpecifier: &routev3.RouteMatch_ConnectMatcher_{ConnectMatcher: &routev3.RouteMatch_ConnectMatcher{}}},
		&routev3.RouteAction{ClusterSpecifier: &routev3.RouteAction_ClusterHeader{ClusterHeader: wire.ClusterHeader}, Timeout: durationpb.New(0)},
	)
	manager := innerManager(connectStage, nil)
	manager.UpgradeConfigs = []*hcmv3.HttpConnectionManager_UpgradeConfig{{UpgradeType: http.MethodConnect}}
	manager.RouteSpecifier = &hcmv3.HttpConnectionManager_RouteConfig{RouteConfig: &routev3.RouteConfiguration{
		VirtualHosts: []*routev3.VirtualHost{{Name: connectStage, Domains: []string{"*"}, Routes: []*routev3.Route{route}}},
	}}
	return internalListener(manager)
}

func socketOf(name string, settings proto.Message) *corev3.TransportSocket {
	return &corev3.TransportSocket{Name: name, ConfigType: &corev3.TransportSocket_TypedConfig{TypedConfig: pack(settings)}}
}
