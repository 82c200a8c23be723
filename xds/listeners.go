package xds

import (
	"slices"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	apikeyauthv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/api_key_auth/v3"
	bufferv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/buffer/v3"
	luav3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/lua/v3"
	rbacv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/rbac/v3"
	routerv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/router/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	earlymutationv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/http/early_header_mutation/header_mutation/v3"
	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
	"github.com/envoyproxy/go-control-plane/pkg/cache/types"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"tradewind/envoy"
	"tradewind/internal/wire"
)

// Each stage's listener, routes and cluster share one name.
const (
	frontStage    = wire.FrontListener
	attemptStage  = "tradewind_attempt"
	fallbackStage = wire.FallbackCluster
)

// Filters that routes configure.
const (
	peerFilter     = "peer"
	trustFilter    = "trust"
	keyFilter      = "tenant_key"
	queryFilter    = "query"
	bufferFilter   = "buffer"
	sieveFilter    = "sieve"
	pickFilter     = "extproc"
	lifetimeFilter = "lifetime"
	readFilter     = "read_model"
	renameFilter   = "rename_model"
)

const connectionBuffer = 1 << 20

// listeners depend only on the address and on whether there is TLS. A listener update cuts open streams when
// the drain time ends, so all else that users can edit belongs in the routes.
func (b *builder) listeners() []types.Resource {
	return []types.Resource{b.frontListener(), attemptListener(), fallbackListener(), tunnelListener(), connectListener()}
}

func (b *builder) frontListener() *listenerv3.Listener {
	manager := connectionManager(frontStage, frontErrors(),
		offByDefault(corsFilter()),
		drainCheck(),
		offByDefault(httpFilter(peerFilter, &rbacv3.RBAC{})),
		offByDefault(httpFilter(trustFilter, lua(envoy.TrustLua))),
		offByDefault(httpFilter(keyFilter, &apikeyauthv3.ApiKeyAuth{})),
		offByDefault(httpFilter(queryFilter, lua(envoy.QueryLua(credentialParameters, nil)))),
		buffering(),
	)
	manager.GetRds().RouteConfigName = b.frontRoutesName()
	manager.AlwaysSetRequestIdInResponse = true
	manager.RequestHeadersTimeout = durationpb.New(time.Minute)
	manager.RequestTimeout = durationpb.New(10 * time.Minute)
	manager.Http2ProtocolOptions = &corev3.Http2ProtocolOptions{InitialStreamWindowSize: wrapperspb.UInt32(connectionBuffer)}
	manager.EarlyHeaderMutationExtensions = []*corev3.TypedExtensionConfig{extension("strip", &earlymutationv3.HeaderMutation{
		Mutations: append(
			mutateRemove(wire.ClusterHeader, wire.TriedHeader, wire.ElapsedHeader, wire.ArrivalHeader, wire.IdleHeader),
			mutateRemovePrefix("x-envoy-"),
		),
	})}
	if b.view.edge {
		return internalListener(manager)
	}

	listener := listenerFor(manager)
	listener.Address = addressOf(b.config.Gateway.Listen.String())
	listener.TrafficDirection = corev3.TrafficDirection_INBOUND
	// With port reuse, a second gateway on this port would take half the traffic instead of failing to start.
	listener.EnableReusePort = wrapperspb.Bool(false)
	if b.config.Gateway.TLS != nil {
		listener.FilterChains[0].TransportSocket = transportSocket(&tlsv3.DownstreamTlsContext{CommonTlsContext: &tlsv3.CommonTlsContext{
			AlpnProtocols:                  []string{"h2", "http/1.1"},
			TlsCertificateSdsSecretConfigs: []*tlsv3.SdsSecretConfig{servedSecret(certificateSecret)},
		}})
		addPlainReadiness(listener)
	}
	return listener
}

func attemptListener() *listenerv3.Listener {
	// A reply passes these from last to first.
	manager := innerManager(attemptStage, attemptErrors(),
		httpFilter(sieveFilter, &luav3.Lua{SourceCodes: map[string]*corev3.DataSource{sieveFilter: inline(envoy.SieveLua())}}),
		httpFilter(pickFilter, pickingProcessor()),
		forStreams(lifetimeFilter, lifetimeProcessor()),
	)
	manager.AccessLog = accessLog()
	return internalListener(manager)
}

func fallbackListener() *listenerv3.Listener {
	return internalListener(innerManager(fallbackStage, fallbackErrors(),
		buffering(),
		httpFilter(readFilter, lua(envoy.ReadModelLua)),
		httpFilter(renameFilter, lua(envoy.RenameModelLua)),
	))
}

func connectionManager(stage string, errors []*hcmv3.ResponseMapper, filters ...*hcmv3.HttpFilter) *hcmv3.HttpConnectionManager {
	router := httpFilter("router", &routerv3.Router{SuppressEnvoyHeaders: true, DynamicStats: wrapperspb.Bool(false)})
	return &hcmv3.HttpConnectionManager{
		StatPrefix:       stage,
		RouteSpecifier:   &hcmv3.HttpConnectionManager_Rds{Rds: &hcmv3.Rds{RouteConfigName: stage, ConfigSource: fromADS()}},
		HttpFilters:      append(slices.Clip(filters), router),
		LocalReplyConfig: &hcmv3.LocalReplyConfig{Mappers: errors},
		// Routes set every timeout that applies to a request.
		StreamIdleTimeout: durationpb.New(0),
	}
}

func innerManager(stage string, errors []*hcmv3.ResponseMapper, filters ...*hcmv3.HttpFilter) *hcmv3.HttpConnectionManager {
	manager := connectionManager(stage, errors, filters...)
	manager.CodecType = hcmv3.HttpConnectionManager_HTTP1
	manager.GenerateRequestId = wrapperspb.Bool(false)
	manager.DelayedCloseTimeout = durationpb.New(0)
	manager.ServerHeaderTransformation = hcmv3.HttpConnectionManager_PASS_THROUGH
	return manager
}

func listenerFor(manager *hcmv3.HttpConnectionManager) *listenerv3.Listener {
	return &listenerv3.Listener{
		Name:                          manager.GetStatPrefix(),
		PerConnectionBufferLimitBytes: wrapperspb.UInt32(connectionBuffer),
		FilterChains: []*listenerv3.FilterChain{{Filters: []*listenerv3.Filter{{
			Name: "http", ConfigType: &listenerv3.Filter_TypedConfig{TypedConfig: pack(manager)},
		}}}},
	}
}

func internalListener(manager *hcmv3.HttpConnectionManager) *listenerv3.Listener {
	listener := listenerFor(manager)
	listener.ListenerSpecifier = &listenerv3.Listener_InternalListener{InternalListener: &listenerv3.Listener_InternalListenerConfig{}}
	// A request that was let in at the door must not be shed between stages.
	listener.BypassOverloadManager = true
	return listener
}

func httpFilter(name string, config proto.Message) *hcmv3.HttpFilter {
	return &hcmv3.HttpFilter{Name: name, ConfigType: &hcmv3.HttpFilter_TypedConfig{TypedConfig: pack(config)}}
}

// offByDefault makes a filter run only on the routes that configure it.
func offByDefault(filter *hcmv3.HttpFilter) *hcmv3.HttpFilter {
	filter.Disabled = true
	return filter
}

// buffering takes its real limit from the routes.
func buffering() *hcmv3.HttpFilter {
	return httpFilter(bufferFilter, &bufferv3.Buffer{MaxRequestBytes: wrapperspb.UInt32(connectionBuffer)})
}

// lua leaves it to each script to ask for another route.
func lua(source string) *luav3.Lua {
	return &luav3.Lua{DefaultSourceCode: inline(source), ClearRouteCache: wrapperspb.Bool(false)}
}

func transportSocket(context proto.Message) *corev3.TransportSocket {
	return &corev3.TransportSocket{Name: "envoy.transport_sockets.tls", ConfigType: &corev3.TransportSocket_TypedConfig{TypedConfig: pack(context)}}
}
