package extproc

import (
	"math/rand/v2"
	"sync"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"tradewind/internal/routing"
	"tradewind/internal/wire"
)

// handoverGrace is how long a stream keeps its seats for a lifetime stream that may have gone to another replica.
const handoverGrace = time.Second

// handovers passes a stream's seats from the attempt that sent it to its lifetime stream. Envoy sends both to
// the same replica when it can, so the seats are never free in between, and never counted twice.
type handovers struct {
	mu    sync.Mutex
	calls map[uint64]*routing.Call
}

// offer returns an id that fits a ticket's number exactly.
func (h *handovers) offer(call *routing.Call) uint64 {
	id := 1 + rand.Uint64N(1<<53-1)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls[id] = call
	return id
}

// take returns the call to whoever asks first, who must then release it.
func (h *handovers) take(id uint64) *routing.Call {
	h.mu.Lock()
	defer h.mu.Unlock()
	call := h.calls[id]
	delete(h.calls, id)
	return call
}

func (h *handovers) isOffered(id uint64) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.calls[id] != nil
}

// handOver leaves the seats of a stream that runs on to its lifetime stream.
func (s *Service) handOver(id, bill uint64) {
	if !s.handovers.isOffered(id) {
		return
	}
	time.AfterFunc(handoverGrace, func() {
		if call := s.handovers.take(id); call != nil {
			s.router.Release(call)
			s.meter.Linger(bill)
		}
	})
}

// holdSeats counts a running event stream for as long as Envoy keeps this gRPC stream open.
// No token passes through it, so losing this replica costs the client nothing.
func (a *attempt) holdSeats() {
	s := a.service
	var metadata corev3.Metadata
	if a.done = proto.Unmarshal(a.in.metadata, &metadata) != nil || s.stopping.Load(); a.done {
		return
	}
	ticket := ticketIn(&metadata)
	a.bill, _ = billIn(ticket)
	if a.held = s.handovers.take(uint64(ticket[wire.TicketCall].GetNumberValue())); a.held != nil {
		return
	}
	target := a.record.Targets()[ticket[wire.TicketTarget].GetStringValue()]
	if a.done = target == nil; !a.done {
		a.held = s.router.Occupy(target, a.bill.Tenant)
		s.meter.Occupy(&a.bill)
	}
}

// Stopping ends a lifetime stream, which could outlast any patience. An attempt gets to finish.
func (a *attempt) Stopping() { a.locked(func() { a.done = a.held != nil }) }

func ticketIn(metadata *corev3.Metadata) map[string]*structpb.Value {
	return metadata.GetFilterMetadata()[wire.Namespace].GetFields()
}
