package extproc

import (
	"cmp"
	"context"
	"math"
	"strconv"
	"sync"
	"time"

	"tradewind/internal/canary"
	"tradewind/internal/llm"
	"tradewind/internal/routing"
	"tradewind/internal/rpc"
	"tradewind/internal/spend"
	"tradewind/internal/wire"
)

// attempt follows one try of a request, from its headers to its first token or the end of its plain reply.
type attempt struct {
	service *Service
	stream  *rpc.Stream

	// mu makes the choice between a timer's verdict and a message's in one place. It guards all that follows, and
	// nothing waits while holding it, since every other attempt of the connection would wait too.
	mu  sync.Mutex
	in  inbound
	out outbound
	// unsent are written together, when the lock is let go.
	unsent []*rpc.Buffer
	room   [4]*rpc.Buffer
	// done says that nothing more is to be sent.
	done bool

	// record answers what needs no pick. The router has its own.
	record  *routing.Record
	head    requestHead
	body    requestContent
	dialect llm.Dialect
	call    routing.Call
	bill    spend.Bill
	mark    canary.Mark
	trail   trail
	// outcome is set once the attempt has been settled here.
	outcome llm.Class
	// held is the running stream whose seats a lifetime stream holds.
	held *routing.Call
	// stopWaiting cancels what was set aside.
	stopWaiting context.CancelFunc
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

func (s *Service) newAttempt(stream *rpc.Stream) rpc.Receiver {
	return &attempt{service: s, stream: stream, record: s.record.Load()}
}

// Receive implements rpc.Receiver.
func (a *attempt) Receive(message *rpc.Buffer) {
	a.locked(func() {
		switch {
		case a.record == nil || !a.in.decode(message.Bytes):
			a.done = true
		case a.held != nil:
		case a.in.lifetime:
			a.holdSeats()
		case a.in.phase == requestHeaders:
			a.onRequestHeaders()
		case a.in.phase == requestBody:
			a.onRequestBody(message)
			message = nil
		case a.in.phase == responseHeaders && a.call.Target != nil:
			a.onReplyHeaders()
		case a.in.phase == responseBody && a.call.Target != nil:
			a.onReplyBody()
		default:
			a.done = true
		}
		a.in = inbound{}
	})
	message.Recycle()
}

// Ended is how Envoy says that the attempt is over.
func (a *attempt) Ended() {
	a.locked(func() {
		if a.done = true; a.body.queued {
			a.countRequest(false)
		}
	})
}

// locked runs act unless the attempt is over. Once it is, the gRPC stream ends, and Envoy carries on alone.
func (a *attempt) locked(act func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.done {
		return
	}
	a.unsent = a.room[:0]
	if act(); len(a.unsent) > 0 {
		a.stream.Send(a.unsent...)
		clear(a.room[:])
	}
	if a.done {
		a.close()
		a.stream.Finish()
	}
}

func (a *attempt) close() {
	stopTimer(a.deadline)
	stopTimer(a.extendHold)
	if a.stopWaiting != nil {
		a.stopWaiting()
	}
	a.dropBody()
	if a.runsOn {
		a.service.handOver(a.handover, a.bill.ID)
		return
	}
	if a.handover != 0 {
		a.service.handovers.take(a.handover)
	}
	a.service.router.Release(cmp.Or(a.held, &a.call))
	a.service.meter.Linger(a.bill.ID)
}

func stopTimer(timer *time.Timer) {
	if timer != nil {
		timer.Stop()
	}
}

// after runs act under the attempt's lock, unless the attempt is over by then.
func (a *attempt) after(wait time.Duration, act func()) *time.Timer {
	return time.AfterFunc(wait, func() { a.locked(act) })
}

// aside does slow work off the connection's goroutine, without the lock. Its context ends with the attempt.
func (a *attempt) aside(work func(context.Context)) {
	if a.stopWaiting != nil {
		a.stopWaiting()
	}
	ctx, cancel := context.WithCancel(context.Background())
	a.stopWaiting = cancel
	go work(ctx)
}

func (a *attempt) send(message *outbound) { a.unsent = append(a.unsent, message.finish()) }

// refuse ends the request with one of our own errors.
func (a *attempt) refuse(refusal *llm.Error) {
	a.service.metrics.errors.WithLabelValues(refusal.Code).Inc()
	a.countRequest(true)
	a.noteRefusal(refusal)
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
func (a *attempt) Decided() { a.after(0, a.onDecided) }

// Abandon implements routing.Owner.
func (a *attempt) Abandon() {
	a.after(0, func() {
		if !a.reply.released {
			a.settle(routing.Outcome{Class: llm.Broken})
			a.retry(wire.CauseDead)
		}
	})
}
