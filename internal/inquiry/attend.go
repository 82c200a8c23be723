package inquiry

import (
	"context"
	"maps"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"

	"tradewind/internal/recent"
	"tradewind/internal/routing"
	"tradewind/internal/trust"
)

const (
	resolveInterval = 5 * time.Second
	retryInterval   = 250 * time.Millisecond
)

// Witness is an extproc's end of the link.
type Witness struct {
	Credentials trust.Credentials
	Self        func() Extproc
	Find        func(recent.ID) []recent.Note
	Explain     func(*Rehearsal) routing.Explanation
}

// Attend answers every xds replica at address until ctx ends. An operator may ask any replica, so unlike the
// records' stream, this one goes to each address that a name has.
func (w *Witness) Attend(ctx context.Context, address string) {
	host, port, err := net.SplitHostPort(address)
	if err != nil || host == "unix" {
		w.attendOne(ctx, address, nil)
		return
	}
	var attending sync.WaitGroup
	defer attending.Wait()
	leave := map[string]context.CancelFunc{}
	for ticks := time.Tick(resolveInterval); ; {
		// While DNS fails, the replicas that are known stay.
		if found, err := net.DefaultResolver.LookupHost(ctx, host); err == nil {
			gone := maps.Clone(leave)
			for _, ip := range found {
				if delete(gone, ip); leave[ip] == nil {
					ctx, cancel := context.WithCancel(ctx)
					leave[ip] = cancel
					attending.Go(func() { w.attendOne(ctx, net.JoinHostPort(ip, port), []grpc.DialOption{grpc.WithAuthority(address)}) })
				}
			}
			for ip, cancel := range gone {
				cancel()
				delete(leave, ip)
			}
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

// attendOne logs nothing, since the records' stream reports each failure of the same link.
func (w *Witness) attendOne(ctx context.Context, address string, options []grpc.DialOption) {
	conn, err := w.Credentials.Dial(address, options...)
	if err != nil {
		return
	}
	defer conn.Close()
	for {
		w.answerAll(ctx, conn)
		select {
		case <-time.After(retryInterval):
		case <-ctx.Done():
			return
		}
	}
}

// answerAll takes one question at a time, so operators can keep at most one core from the requests.
func (w *Witness) answerAll(ctx context.Context, conn *grpc.ClientConn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := conn.NewStream(ctx, &streamKind, "/"+service+"/"+method, grpc.WaitForReady(true))
	if err != nil || send(stream, w.Self()) != nil {
		return
	}
	for {
		var q question
		if receive(stream, &q) != nil {
			return
		}
		var a answer
		if q.Find != nil {
			a.Notes = w.Find(*q.Find)
		}
		if q.Explain != nil {
			a.Explanation = new(w.Explain(q.Explain))
		}
		if send(stream, a) != nil {
			return
		}
	}
}
