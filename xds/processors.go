package xds

import (
	"time"

	xdscorev3 "github.com/cncf/xds/go/xds/core/v3"
	xdsmatcherv3 "github.com/cncf/xds/go/xds/type/matcher/v3"
	accesslogv3 "github.com/envoyproxy/go-control-plane/envoy/config/accesslog/v3"
	mutationrulesv3 "github.com/envoyproxy/go-control-plane/envoy/config/common/mutation_rules/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	grpcv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/access_loggers/grpc/v3"
	matchingv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/matching/v3"
	compositev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/composite/v3"
	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_proc/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"tradewind/internal/llm"
	"tradewind/internal/wire"
)

// affinityHeader is the same for both of an attempt's ext_proc streams, and as good as random between attempts.
// Replicas are chosen by its hash, so the one that counted a stream at its pick goes on counting it.
const affinityHeader = "x-tradewind-affinity"

var affinity = []*corev3.HeaderValue{{Key: affinityHeader, Value: "%START_TIME(%9f)%"}}

var ticketNamespace = &extprocv3.MetadataOptions_MetadataNamespaces{Untyped: []string{wire.Namespace}}

func extprocService() *corev3.GrpcService {
	return &corev3.GrpcService{
		TargetSpecifier: &corev3.GrpcService_EnvoyGrpc_{EnvoyGrpc: &corev3.GrpcService_EnvoyGrpc{ClusterName: extprocCluster, SkipEnvoyHeaders: true}},
	}
}

// pickingProcessor asks an extproc where each attempt goes, and shows it the reply up to the first token.
func pickingProcessor() *extprocv3.ExternalProcessor {
	return &extprocv3.ExternalProcessor{
		GrpcService:                             extprocService(),
		FailureModeAllow:                        true,
		MessageTimeout:                          durationpb.New(wire.MessageTimeout),
		MaxMessageTimeout:                       durationpb.New(wire.LongestHold),
		SendBodyWithoutWaitingForHeaderResponse: true,
		ProcessingMode: &extprocv3.ProcessingMode{
			RequestHeaderMode: extprocv3.ProcessingMode_SEND, RequestBodyMode: extprocv3.ProcessingMode_BUFFERED,
			ResponseHeaderMode: extprocv3.ProcessingMode_SEND, ResponseBodyMode: extprocv3.ProcessingMode_STREAMED,
		},
		MetadataOptions: &extprocv3.MetadataOptions{ReceivingNamespaces: ticketNamespace},
		MutationRules:   &mutationrulesv3.HeaderMutationRules{AllowEnvoy: wrapperspb.Bool(true)},
		// Each header that is sent costs as much as a small filter.
		ForwardRules: forwardOnly([]string{
			":path", ":method", ":status", "content-length", "content-type", "content-encoding",
			wire.RequestIDHeader, wire.AttemptHeader, wire.TenantHeader, wire.ElapsedHeader, wire.RetryHeader, wire.TriedHeader,
			wire.ScopeHeader, wire.PriorityHeader, wire.SessionHeader, wire.ArrivalHeader, wire.AnthropicHeader,
		}, llm.WaitHeaderPrefixes),
	}
}

// pickWithAffinity is for the routes of an Envoy that has several extprocs to choose from.
func pickWithAffinity() *extprocv3.ExtProcPerRoute {
	return &extprocv3.ExtProcPerRoute{Override: &extprocv3.ExtProcPerRoute_Overrides{
		Overrides: &extprocv3.ExtProcOverrides{GrpcInitialMetadata: affinity},
	}}
}

// lifetimeProcessor asks for trailers, which never come, to keep the gRPC stream open as long as the reply.
func lifetimeProcessor() *extprocv3.ExternalProcessor {
	service := extprocService()
	service.InitialMetadata = affinity
	return &extprocv3.ExternalProcessor{
		GrpcService:          service,
		StatPrefix:           lifetimeFilter,
		FailureModeAllow:     true,
		ObservabilityMode:    true,
		DeferredCloseTimeout: durationpb.New(time.Millisecond),
		ProcessingMode: &extprocv3.ProcessingMode{
			RequestHeaderMode:  extprocv3.ProcessingMode_SKIP,
			ResponseHeaderMode: extprocv3.ProcessingMode_SEND, ResponseTrailerMode: extprocv3.ProcessingMode_SEND,
		},
		MetadataOptions: &extprocv3.MetadataOptions{ForwardingNamespaces: ticketNamespace},
		ForwardRules:    forwardOnly([]string{":status"}, nil),
	}
}

// forStreams makes a filter only once the pick has marked a stream. An ext_proc filter is costly to make, even if idle.
func forStreams(name string, filter proto.Message) *hcmv3.HttpFilter {
	run := xdsExtension(name, &compositev3.ExecuteFilterAction{TypedConfig: extension(name, filter)})
	return httpFilter(name, &matchingv3.ExtensionWithMatcher{
		ExtensionConfig: extension("composite", &compositev3.Composite{}),
		XdsMatcher: &xdsmatcherv3.Matcher{MatcherType: &xdsmatcherv3.Matcher_MatcherTree_{MatcherTree: &xdsmatcherv3.Matcher_MatcherTree{
			Input: xdsExtension("idle", &matcherv3.HttpRequestHeaderMatchInput{HeaderName: wire.IdleHeader}),
			TreeType: &xdsmatcherv3.Matcher_MatcherTree_PrefixMatchMap{PrefixMatchMap: &xdsmatcherv3.Matcher_MatcherTree_MatchMap{
				Map: map[string]*xdsmatcherv3.Matcher_OnMatch{wire.IdlePrefix: {OnMatch: &xdsmatcherv3.Matcher_OnMatch_Action{Action: run}}},
			}},
		}}},
	})
}

func xdsExtension(name string, config proto.Message) *xdscorev3.TypedExtensionConfig {
	return &xdscorev3.TypedExtensionConfig{Name: name, TypedConfig: pack(config)}
}

func forwardOnly(names, prefixes []string) *extprocv3.HeaderForwardingRules {
	allowed := &matcherv3.ListStringMatcher{}
	for _, name := range names {
		allowed.Patterns = append(allowed.Patterns, exact(name))
	}
	for _, start := range prefixes {
		allowed.Patterns = append(allowed.Patterns, prefix(start))
	}
	return &extprocv3.HeaderForwardingRules{AllowedHeaders: allowed}
}

// accessLog reports the attempts whose end an extproc did not see, and spares the others the cost.
func accessLog() []*accesslogv3.AccessLog {
	unsettled := &accesslogv3.AccessLogFilter{FilterSpecifier: &accesslogv3.AccessLogFilter_MetadataFilter{
		MetadataFilter: &accesslogv3.MetadataFilter{
			Matcher: ticketField(wire.TicketOpen,
				&matcherv3.ValueMatcher{MatchPattern: &matcherv3.ValueMatcher_BoolMatch{BoolMatch: true}}),
			MatchIfKeyNotFound: wrapperspb.Bool(true),
		},
	}}
	return []*accesslogv3.AccessLog{{
		Name:   "attempts",
		Filter: unsettled,
		ConfigType: &accesslogv3.AccessLog_TypedConfig{TypedConfig: pack(&grpcv3.HttpGrpcAccessLogConfig{
			CommonConfig: &grpcv3.CommonGrpcAccessLogConfig{
				LogName: "attempts", GrpcService: extprocService(),
				BufferFlushInterval: durationpb.New(wire.LogInterval), BufferSizeBytes: wrapperspb.UInt32(1 << 20),
			},
			// An attempt that went by the fallback routes has no ticket.
			AdditionalRequestHeadersToLog:  []string{wire.TenantHeader},
			AdditionalResponseHeadersToLog: []string{wire.TargetHeader, wire.RetryHeader, "content-type"},
		})},
	}}
}
