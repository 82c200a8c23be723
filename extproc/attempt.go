package extproc

import (
	"math"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc"

	"tradewind/internal/canary"
	"tradewind/internal/llm"
	"tradewind/internal/routing"
	"tradewind/internal/spend"
	"tradewind/internal/wire"
)

// attempt follows one try of a request, from its headers to its first token or the end of its plain reply.
type attempt struct {
	service *Service
	stream  grpc.ServerStream
	in      inbound

	// mu makes the choice between a timer's verdict and a message's in one place, and serialises sends.
	mu  sync.Mutex
	out outbound
	// done says that nothing more is to be sent.
	done bool

	// record answers what needs no pick. The router has its own.
	record  *routing.Record
	head    requestHead
	dialect llm.Dialect
	call    routing.Call
	bill    spend.Bill
	mark    canary.Mark
	// outcome is set once the attempt has been settled here.
	outcome llm.Class
	// decided is closed when a queued call has its answer. It is made only when someone needs it.
	decided     chan struct{}
	makeDecided sync.Once
	// handover is the id under which a stream's seats are offered to its lifetime stream.
	handover uint64
	// runsOn says that the stream was let through with its outcome still open.
	runsOn bool
	// askedUsage says that the backend was sent a stream_options that the client did not write.
	askedUsage bool
	// stored says that the backend keeps this response for a follow-up.
	stored bool

	reply                replyState
	deadline, extendHold *time.Timer
}

// process serves one ext_proc stream. Returning closes it, and Envoy carries on alone.
func (s *Service) process(_ any, stream grpc.ServerStream) error {
	a := &attempt{service: s, stream: stream, record: s.record.Load()}
	defer a.close()
	if a.record == nil || !a.receive() {
		return nil
	}
	if a.in.lifetime {
		s.holdSeats(stream, &a.in)
		return nil
	}
	if !a.handle() {
		return nil
	}
	release, admitted := s.admitBody(stream.Context(), a.head.contentLength)
	more := admitted && a.receive() && a.handle()
	release()
	for more {
		more = a.receive() && a.handle()
	}
	return nil
}

// receive reports false when Envoy has ended the stream, which is how it says that the attempt is over.
func (a *attempt) receive() bool { return a.stream.RecvMsg(&a.in) == nil }

// handle reports whether another message is wanted.
func (a *attempt) handle() bool {
	defer a.in.free()
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.done:
	case a.in.phase == requestHeaders:
		a.onRequestHeaders()
	case a.in.phase == requestBody:
		a.onRequestBody()
	case a.in.phase == responseHeaders && a.call.Target != nil:
		a.onReplyHeaders()
	case a.in.phase == responseBody && a.call.Target != nil:
		a.onReplyBody()
	default:
		a.done = true
	}
	return !a.done
}

func (a *attempt) close() {
	a.in.free()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.done = true
	stopTimer(a.deadline)
	stopTimer(a.extendHold)
	if a.runsOn {
		a.service.handOver(a.handover, a.bill.ID)
		return
	}
	if a.handover != 0 {
		a.service.handovers.take(a.handover)
	}
	a.service.router.Release(&a.call)
	a.service.meter.Linger(a.bill.ID)
}

func stopTimer(timer *time.Timer) {
	if timer != nil {
		timer.Stop()
	}
}

// after runs act under the attempt's lock, unless the attempt is over by then.
func (a *attempt) after(wait time.Duration, act func()) *time.Timer {
	return time.AfterFunc(wait, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if !a.done {
			act()
		}
	})
}

func (a *attempt) send(message *outbound) {
	if a.stream.SendMsg(message) != nil {
		a.done = true
	}
}

// refuse ends the request with one of our own errors.
func (a *attempt) refuse(refusal *llm.Error) {
	a.service.metrics.errors.WithLabelValues(refusal.Code).Inc()
	a.countRequest(true)
	out := a.out.immediate(refusal.Status, refusal.Body(a.dialect), wire.RetryNo)
	if refusal.RetryAfter > 0 {
		out.header("retry-after", strconv.Itoa(int(math.Ceil(refusal.RetryAfter.Seconds()))))
	}
	a.send(out)
	a.done = true
}

// settle tells the router, the metrics and the meter how the attempt ended, and gives up its seats.
func (a *attempt) settle(outcome routing.Outcome) {
	a.service.router.End(&a.call, &outcome)
	a.service.metrics.count(a.call.Target, &outcome)
	a.charge(&outcome)
	a.outcome = outcome.Class
}

// Decided implements routing.Owner.
func (a *attempt) Decided() { close(a.whenDecided()) }

func (a *attempt) whenDecided() chan struct{} {
	a.makeDecided.Do(func() { a.decided = make(chan struct{}) })
	return a.decided
}

// Abandon implements routing.Owner.
func (a *attempt) Abandon() {
	a.after(0, func() {
		if !a.reply.released {
			a.settle(routing.Outcome{Class: llm.Broken})
			a.retry(wire.CauseDead)
		}
	})
}
