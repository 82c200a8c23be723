package inquiry

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
)

// patience is how long an extproc has to answer.
const patience = 6 * time.Second

// Hub is xds's end of the links. Its zero value has none.
type Hub struct {
	mu    sync.Mutex
	links []*link
}

// link is one stream. Only its handler touches the stream.
type link struct {
	Extproc
	asked  chan asking
	closed <-chan struct{}
}

type asking struct {
	question question
	answered chan<- answer
}

// Register adds the service to server, which checks each caller's credentials.
func (h *Hub) Register(server *grpc.Server) {
	kind := streamKind
	kind.Handler = func(_ any, stream grpc.ServerStream) error { return h.serve(stream) }
	server.RegisterService(&grpc.ServiceDesc{ServiceName: service, Streams: []grpc.StreamDesc{kind}}, nil)
}

func (h *Hub) serve(stream grpc.ServerStream) error {
	l := &link{asked: make(chan asking), closed: stream.Context().Done()}
	if err := receive(stream, &l.Extproc); err != nil {
		return err
	}
	h.mu.Lock()
	h.links = append(h.links, l)
	h.mu.Unlock()
	defer func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.links = slices.DeleteFunc(h.links, func(other *link) bool { return other == l })
	}()
	for {
		select {
		case next := <-l.asked:
			var a answer
			if err := send(stream, next.question); err != nil {
				return err
			}
			if err := receive(stream, &a); err != nil {
				return err
			}
			next.answered <- a
		case <-l.closed:
			return nil
		}
	}
}

// current has each extproc's newest link, by name. One that reaches this replica by two addresses has two.
func (h *Hub) current() []*link {
	h.mu.Lock()
	links := slices.Clone(h.links)
	h.mu.Unlock()
	slices.Reverse(links)
	slices.SortStableFunc(links, func(a, b *link) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(links, func(a, b *link) bool { return a.Name == b.Name })
}

// Extprocs lists those that are connected, by name.
func (h *Hub) Extprocs() (connected []Extproc) {
	for _, l := range h.current() {
		connected = append(connected, l.Extproc)
	}
	return connected
}

func (l *link) ask(ctx context.Context, q question) (a answer, answered bool) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	answers := make(chan answer, 1)
	for asked := l.asked; ; asked = nil {
		select {
		case asked <- asking{q, answers}:
		case a = <-answers:
			return a, true
		case <-l.closed:
			return a, false
		case <-ctx.Done():
			return a, false
		}
	}
}
