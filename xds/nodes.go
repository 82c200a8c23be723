package xds

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	resourcev3 "github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	serverv3 "github.com/envoyproxy/go-control-plane/pkg/server/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"tradewind/internal/wire"
)

// node is one connected Envoy.
type node struct {
	id, address, envoyVersion string
	view                      view
	// kinds is keyed by type URL.
	kinds map[string]*subscription
	// needsEndpoints is set from a cluster update until endpoints have followed it. Envoy keeps an updated
	// cluster warming until then, even though the endpoints that it has are current.
	needsEndpoints bool
	clusters       heldClusters
}

// subscription is where a node stands with one kind of resource.
type subscription struct {
	sentVersion, sentNonce string
	acceptedVersion        string
	awaitsAnswer           bool
	// rejection is Envoy's reason for refusing sentVersion.
	rejection string
	// lastRejection outlives a rollback.
	lastRejection string
	// faults are what the latest answer objected to, in a form that can be compared between answers.
	faults []string
	// idle says that the node has stopped asking for any resource of this kind.
	idle bool
}

func (v view) key() string { return fmt.Sprintf("%+v", v) }

func (s *Server) callbacks() serverv3.Callbacks {
	return serverv3.CallbackFuncs{
		StreamOpenFunc: s.onOpen, StreamRequestFunc: s.onRequest, StreamResponseFunc: s.onResponse, StreamClosedFunc: s.onClose,
		DeltaStreamOpenFunc: func(context.Context, int64, string) error {
			return errors.New("tradewind serves api_type GRPC, not DELTA_GRPC")
		},
	}
}

func metadataValue(ctx context.Context, key string) string {
	return strings.Join(metadata.ValueFromIncomingContext(ctx, key), ",")
}

// statedRegion refuses a region that the config lacks: a misspelt one would be outside every tenant's scope.
func (s *Server) statedRegion(ctx context.Context) (string, error) {
	region := metadataValue(ctx, wire.RegionMetadata)
	if _, known := s.Config().Regions[region]; region != "" && !known {
		return "", status.Errorf(codes.InvalidArgument, "the region %q is not in the config", region)
	}
	return region, nil
}

func (s *Server) onOpen(ctx context.Context, stream int64, _ string) error {
	region, err := s.statedRegion(ctx)
	if err != nil {
		return err
	}
	n := &node{
		view:  view{region: region, edge: metadataValue(ctx, wire.EdgeMetadata) != "", mutualTLS: s.options.Credentials.MutualTLS()},
		kinds: map[string]*subscription{},
	}
	if caller, known := peer.FromContext(ctx); known {
		n.address = caller.Addr.String()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nodes[stream] = n
	if s.snapshots[n.view] == nil {
		return s.publishTo(ctx, n.view)
	}
	return nil
}

func (s *Server) onClose(_ context.Context, stream int64, _ *corev3.Node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.nodes, stream)
	s.announce()
}

func (s *Server) onRequest(_ context.Context, stream int64, request *discoveryv3.DiscoveryRequest) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, kind := s.nodes[stream], request.GetTypeUrl()
	if n.id == "" {
		v := request.GetNode().GetUserAgentBuildVersion().GetVersion()
		n.id, n.envoyVersion = request.GetNode().GetId(), fmt.Sprintf("%d.%d.%d", v.GetMajorNumber(), v.GetMinorNumber(), v.GetPatch())
	}
	request.Node = &corev3.Node{Id: n.view.key()}

	if n.kinds[kind] == nil {
		n.kinds[kind] = &subscription{}
	}
	sub := n.kinds[kind]
	sub.idle = len(request.GetResourceNames()) == 0 && kind != resourcev3.ClusterType && kind != resourcev3.ListenerType
	if request.GetResponseNonce() == sub.sentNonce {
		sub.acceptedVersion = request.GetVersionInfo()
		if sub.awaitsAnswer {
			s.noteAnswer(n, request)
		}
	}

	// The cache answers whenever the version in the request is not its own.
	switch {
	case sub.rejection != "":
		request.VersionInfo = sub.sentVersion
	case kind == resourcev3.EndpointType && n.needsEndpoints:
		request.VersionInfo = ""
	}
	s.announce()
	return nil
}

func (s *Server) noteAnswer(n *node, answer *discoveryv3.DiscoveryRequest) {
	kind := answer.GetTypeUrl()
	sub := n.kinds[kind]
	sub.awaitsAnswer, sub.faults = false, nil
	if problem := answer.GetErrorDetail(); problem != nil {
		sub.rejection = reasonIn(problem.GetMessage())
		sub.lastRejection, sub.faults = sub.rejection, []string{sub.rejection}
		s.options.Log.Error("Envoy rejected config", "node", n.id, "address", n.address, "kind", kindName(kind), "reason", sub.rejection)
	}
	if kind == resourcev3.ClusterType {
		if refused := n.clusters.noteAnswer(sub.rejection); len(refused) > 0 {
			sub.faults = refused
		}
	}
}

func (s *Server) onResponse(_ context.Context, stream int64, _ *discoveryv3.DiscoveryRequest, response *discoveryv3.DiscoveryResponse) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, kind := s.nodes[stream], response.GetTypeUrl()
	sub := n.kinds[kind]
	sub.sentVersion, sub.sentNonce, sub.rejection = response.GetVersionInfo(), response.GetNonce(), ""
	sub.awaitsAnswer = true
	switch kind {
	case resourcev3.ClusterType:
		n.needsEndpoints = true
		n.clusters.noteSent(response)
	case resourcev3.EndpointType:
		n.needsEndpoints = false
	}
}

func kindName(typeURL string) string { return typeURL[strings.LastIndexByte(typeURL, '.')+1:] }
