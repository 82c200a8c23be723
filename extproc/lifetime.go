package extproc

import (
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"tradewind/internal/wire"
)

// holdSlot counts a running event stream against its target for as long as Envoy keeps the gRPC stream open.
// No token passes through it, so losing this replica costs the client nothing.
func (s *Service) holdSlot(stream grpc.ServerStream, first *inbound) {
	var metadata corev3.Metadata
	if proto.Unmarshal(first.metadata, &metadata) != nil {
		return
	}
	first.free()
	target := s.table.Load().Targets()[ticketIn(&metadata)[wire.TicketTarget].GetStringValue()]
	if target == nil {
		return
	}
	slot := s.router.Occupy(target)
	defer s.router.Release(&slot)
	s.untilStopping(func() {
		var in inbound
		for stream.RecvMsg(&in) == nil {
			in.free()
		}
	})
}

func ticketIn(metadata *corev3.Metadata) map[string]*structpb.Value {
	return metadata.GetFilterMetadata()[wire.Namespace].GetFields()
}

// untilStopping runs a loop that reads a gRPC stream, and returns when it ends or the service begins to stop.
// Envoy never ends such streams by itself. The handler's return then ends the loop.
func (s *Service) untilStopping(read func()) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		read()
	}()
	select {
	case <-ended:
	case <-s.stopping:
	}
}
