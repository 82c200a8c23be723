package xds

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	resourcev3 "github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"tradewind/internal/trust"
)

// fakeEnvoy accepts whatever it is sent.
type fakeEnvoy struct {
	t      *testing.T
	stream discoveryv3.AggregatedDiscoveryService_StreamAggregatedResourcesClient
}

func connect(t *testing.T, server *Server) fakeEnvoy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	go func() { _ = server.Serve(ctx, listener) }()
	conn, err := trust.Credentials{}.Dial(listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	stream, err := discoveryv3.NewAggregatedDiscoveryServiceClient(conn).StreamAggregatedResources(ctx)
	if err != nil {
		t.Fatal(err)
	}
	return fakeEnvoy{t, stream}
}

// ask acknowledges last, if any.
func (e fakeEnvoy) ask(kind string, last *discoveryv3.DiscoveryResponse, names ...string) {
	e.t.Helper()
	err := e.stream.Send(&discoveryv3.DiscoveryRequest{
		Node: &corev3.Node{Id: "fake"}, TypeUrl: kind, ResourceNames: names, VersionInfo: last.GetVersionInfo(), ResponseNonce: last.GetNonce(),
	})
	if err != nil {
		e.t.Fatal(err)
	}
}

func (e fakeEnvoy) accept(kind string, names ...string) *discoveryv3.DiscoveryResponse {
	e.t.Helper()
	response, err := e.stream.Recv()
	if err != nil || response.GetTypeUrl() != kind {
		e.t.Fatalf("want %s next, got %s and error %v", kind, response.GetTypeUrl(), err)
	}
	e.ask(kind, response, names...)
	return response
}

func TestEndpointsFollowAChangeOfOutlierSettings(t *testing.T) {
	server, err := NewServer(parse(t, smallConfig), Options{Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	envoy := connect(t, server)
	envoy.ask(resourcev3.ClusterType, nil)
	envoy.accept(resourcev3.ClusterType)
	envoy.ask(resourcev3.EndpointType, nil, extprocCluster)
	before := envoy.accept(resourcev3.EndpointType, extprocCluster)

	// The config has no outlier settings, so the test edits what is built from it.
	next, err := newGeneration(server.Config(), nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	cluster := next.upstreamsFor(view{}, &server.options).clusters[extprocCluster].(*clusterv3.Cluster)
	cluster.OutlierDetection.MaxEjectionPercent = wrapperspb.UInt32(50)
	clear(next.upstreams[view{}].digests)
	if err := server.publish(t.Context(), func() { server.upstream = []*generation{next} }); err != nil {
		t.Fatal(err)
	}
	envoy.accept(resourcev3.ClusterType)

	// A warming cluster asks again for the endpoints that Envoy already has.
	envoy.ask(resourcev3.EndpointType, before, extprocCluster)
	if after := envoy.accept(resourcev3.EndpointType, extprocCluster); after.GetVersionInfo() != before.GetVersionInfo() || len(after.GetResources()) != 1 {
		t.Errorf("want the same endpoints again, got %v", after)
	}
}

func TestRejectionQuotesNoResource(t *testing.T) {
	const cause = "ApiKeyAuthPerRouteValidationError.Credentials[0]: value length must be at least 1 characters"
	for _, message := range []string{
		"Proto constraint validation failed (" + cause + `): credentials { key: "secret-acme" }`,
		`credentials { key: "secret-acme" }: Proto constraint validation failed (` + cause + ")",
	} {
		if reason := reasonIn(message); strings.Contains(reason, "secret-acme") || !strings.Contains(reason, cause) {
			t.Errorf("%q became %q", message, reason)
		}
	}
}
