package xds

import (
	"cmp"
	"net"
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	mutationrulesv3 "github.com/envoyproxy/go-control-plane/envoy/config/common/mutation_rules/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	commondnsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/clusters/common/dns/v3"
	dnsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/clusters/dns/v3"
	headermutationv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/header_mutation/v3"
	upstreamcodecv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/upstream_codec/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/load_balancing_policies/common/v3"
	maglevv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/load_balancing_policies/maglev/v3"
	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
	httpv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"tradewind/envoy"
	"tradewind/internal/wire"
)

const extprocCluster = "tradewind_extproc"

// newCluster lifts Envoy's default limits of 1,024 requests and 3 retries at once.
func newCluster(name string) *clusterv3.Cluster {
	plenty := wrapperspb.UInt32(1_000_000)
	return &clusterv3.Cluster{
		Name:                          name,
		ConnectTimeout:                durationpb.New(3 * time.Second),
		PerConnectionBufferLimitBytes: wrapperspb.UInt32(connectionBuffer),
		CircuitBreakers: &clusterv3.CircuitBreakers{Thresholds: []*clusterv3.CircuitBreakers_Thresholds{{
			MaxConnections: plenty, MaxPendingRequests: plenty, MaxRequests: plenty, MaxRetries: plenty,
		}}},
	}
}

// shunUnhealthy keeps requests from unhealthy hosts until fewer than panicPercent are healthy. By default, Envoy's
// workers would hear of a change of health only a second later.
func shunUnhealthy(panicPercent float64) *clusterv3.Cluster_CommonLbConfig {
	return &clusterv3.Cluster_CommonLbConfig{HealthyPanicThreshold: &typev3.Percent{Value: panicPercent}, UpdateMergeWindow: durationpb.New(0)}
}

func speak(cluster *clusterv3.Cluster, options *httpv3.HttpProtocolOptions) {
	cluster.TypedExtensionProtocolOptions = map[string]*anypb.Any{"envoy.extensions.upstreams.http.v3.HttpProtocolOptions": pack(options)}
}

// http1 is spoken to backends and between stages. On a shared HTTP/2 connection, a few stalled readers would
// freeze every other stream, and many aborts would look like an attack.
func http1(filters ...*hcmv3.HttpFilter) *httpv3.HttpProtocolOptions {
	return &httpv3.HttpProtocolOptions{
		UpstreamProtocolOptions: &httpv3.HttpProtocolOptions_ExplicitHttpConfig_{ExplicitHttpConfig: &httpv3.HttpProtocolOptions_ExplicitHttpConfig{
			ProtocolConfig: &httpv3.HttpProtocolOptions_ExplicitHttpConfig_HttpProtocolOptions{HttpProtocolOptions: &corev3.Http1ProtocolOptions{}},
		}},
		HttpFilters: thenCodec(filters...),
	}
}

// thenCodec ends a cluster's filters as Envoy requires.
func thenCodec(filters ...*hcmv3.HttpFilter) []*hcmv3.HttpFilter {
	return append(filters, httpFilter("envoy.filters.http.upstream_codec", &upstreamcodecv3.UpstreamCodec{}))
}

func mutateRequests(name string, mutations ...*mutationrulesv3.HeaderMutation) *hcmv3.HttpFilter {
	return httpFilter(name, &headermutationv3.HeaderMutation{Mutations: &headermutationv3.Mutations{RequestMutations: mutations}})
}

func stageCluster(stage string, filters ...*hcmv3.HttpFilter) *clusterv3.Cluster {
	cluster := newCluster(stage)
	cluster.LoadAssignment = assignment(stage, &endpointv3.Endpoint{Address: &corev3.Address{Address: &corev3.Address_EnvoyInternalAddress{
		EnvoyInternalAddress: &corev3.EnvoyInternalAddress{AddressNameSpecifier: &corev3.EnvoyInternalAddress_ServerListenerName{ServerListenerName: stage}},
	}}})
	options := http1(filters...)
	// A burst leaves a connection behind for each of its requests.
	options.CommonHttpProtocolOptions = &corev3.HttpProtocolOptions{IdleTimeout: durationpb.New(time.Minute)}
	speak(cluster, options)
	return cluster
}

func attemptCluster() *clusterv3.Cluster {
	return stageCluster(attemptStage,
		mutateRequests("history",
			mutateSet(wire.TriedHeader, "%DYNAMIC_METADATA("+wire.Namespace+":tried)%"),
			mutateSet(wire.ElapsedHeader, "%DURATION%"),
		),
		httpFilter("tried", lua(envoy.TriedLua)),
	)
}

func (b *builder) extprocAddresses() []string {
	for _, addresses := range [][]string{b.options.Extproc, b.config.Regions[b.view.region].Extproc} {
		if len(addresses) > 0 {
			return addresses
		}
	}
	return b.config.Gateway.Extproc
}

func needsDNS(address string) bool {
	socket := addressOf(address).GetSocketAddress()
	return socket != nil && net.ParseIP(socket.GetAddress()) == nil
}

// addExtprocs finds a dead replica by outlier detection, and a frozen one by health checks and pings.
func (b *builder) addExtprocs(to *upstreams) {
	cluster := newCluster(extprocCluster)
	cluster.ConnectTimeout = durationpb.New(time.Second)
	// With no healthy replica, failing at once is what sends requests to the fallback.
	cluster.CommonLbConfig = shunUnhealthy(0)
	cluster.IgnoreHealthOnHostRemoval = true
	cluster.LoadBalancingPolicy = &clusterv3.LoadBalancingPolicy{Policies: []*clusterv3.LoadBalancingPolicy_Policy{{
		TypedExtensionConfig: extension("envoy.load_balancing_policies.maglev", &maglevv3.Maglev{
			TableSize: wrapperspb.UInt64(4099),
			ConsistentHashingLbConfig: &commonv3.ConsistentHashingLbConfig{HashPolicy: []*routev3.RouteAction_HashPolicy{{
				PolicySpecifier: &routev3.RouteAction_HashPolicy_Header_{Header: &routev3.RouteAction_HashPolicy_Header{HeaderName: affinityHeader}},
			}}},
		}),
	}}}
	cluster.OutlierDetection = &clusterv3.OutlierDetection{
		ConsecutiveGatewayFailure: wrapperspb.UInt32(1), EnforcingConsecutiveGatewayFailure: wrapperspb.UInt32(100),
		EnforcingSuccessRate: wrapperspb.UInt32(0), MaxEjectionPercent: wrapperspb.UInt32(100),
		Interval: durationpb.New(time.Second), BaseEjectionTime: durationpb.New(2 * time.Second), MaxEjectionTime: durationpb.New(10 * time.Second),
	}
	interval := durationpb.New(wire.HealthInterval)
	cluster.HealthChecks = []*corev3.HealthCheck{{
		Timeout: durationpb.New(5 * time.Second), Interval: interval, NoTrafficInterval: interval,
		UnhealthyThreshold: wrapperspb.UInt32(2), HealthyThreshold: wrapperspb.UInt32(1),
		HealthChecker: &corev3.HealthCheck_GrpcHealthCheck_{GrpcHealthCheck: &corev3.HealthCheck_GrpcHealthCheck{}},
	}}
	options := &httpv3.HttpProtocolOptions{UpstreamProtocolOptions: &httpv3.HttpProtocolOptions_ExplicitHttpConfig_{
		ExplicitHttpConfig: &httpv3.HttpProtocolOptions_ExplicitHttpConfig{ProtocolConfig: &httpv3.HttpProtocolOptions_ExplicitHttpConfig_Http2ProtocolOptions{
			Http2ProtocolOptions: &corev3.Http2ProtocolOptions{
				// Each running stream holds one gRPC stream open.
				MaxConcurrentStreams: wrapperspb.UInt32(100_000),
				// One connection carries every attempt, so a backlog would trip the guard against floods and break them all.
				MaxOutboundFrames: wrapperspb.UInt32(10_000_000), MaxOutboundControlFrames: wrapperspb.UInt32(1_000_000),
				// A shorter timeout turns a brief pause into mass fallback.
				ConnectionKeepalive: &corev3.KeepaliveSettings{Interval: durationpb.New(time.Second), Timeout: durationpb.New(10 * time.Second)},
			},
		}},
	}}
	// In a gRPC service's own metadata, Envoy would not fill in the token for the access log's stream.
	if b.options.Credentials.Token != "" {
		options.HttpFilters = thenCodec(mutateRequests("token", mutateSet("authorization", wire.EnvoyAuthorization)))
	}
	speak(cluster, options)

	var endpoints []*endpointv3.Endpoint
	var hosts []string
	for _, address := range b.extprocAddresses() {
		endpoints = append(endpoints, &endpointv3.Endpoint{Address: addressOf(address)})
		hosts = append(hosts, cmp.Or(addressOf(address).GetSocketAddress().GetAddress(), "localhost"))
	}
	if b.view.mutualTLS {
		cluster.TransportSocket = transportSocket(&tlsv3.UpstreamTlsContext{CommonTlsContext: &tlsv3.CommonTlsContext{
			AlpnProtocols:                  []string{"h2"},
			TlsCertificateSdsSecretConfigs: []*tlsv3.SdsSecretConfig{{Name: wire.IdentitySecret}},
			ValidationContextType:          verifyWith(&tlsv3.SdsSecretConfig{Name: wire.PeerCASecret}, hosts...),
		}})
	}
	if !needsDNS(b.extprocAddresses()[0]) {
		to.addByEDS(cluster, endpoints...)
		return
	}
	to.addByDNS(cluster, &dnsv3.DnsCluster{DnsLookupFamily: commondnsv3.DnsLookupFamily_V4_PREFERRED, DnsRefreshRate: durationpb.New(time.Second)}, endpoints...)
}
