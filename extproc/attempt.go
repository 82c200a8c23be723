package extproc

import (
	"math"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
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

	table   *table
	head    requestHead
	dialect llm.Dialect
	request routing.Request
	// modelName is as the client gave it.
	modelName string
	pick      routing.Pick
	// askedUsage says that the backend was sent a stream_options that the client did not write.
	askedUsage bool

	reply                replyState
	deadline, extendHold *time.Timer
}

// process serves one ext_proc stream. Returning closes it, and Envoy carries on alone.
func (s *Service) process(_ any, stream grpc.ServerStream) error {
	a := &attempt{service: s, stream: stream, table: s.table.Load()}
	defer a.close()
	if a.table == nil || !a.receive() {
		return nil
	}
	if a.in.lifetime {
		s.holdSlot(stream, &a.in)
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
	case a.in.phase == responseHeaders && a.pick.Target != nil:
		a.onReplyHeaders()
	case a.in.phase == responseBody && a.pick.Target != nil:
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
	a.service.router.Release(&a.pick.Slot)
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
	out := a.out.immediate(refusal.Status, refusal.Body(a.dialect), wire.RetryNo)
	if refusal.RetryAfter > 0 {
		out.header("retry-after", strconv.Itoa(int(math.Ceil(refusal.RetryAfter.Seconds()))))
	}
	a.send(out)
	a.done = true
}

// settle tells the router and the metrics how the attempt ended.
func (a *attempt) settle(outcome routing.Outcome) {
	outcome.Endpoint, outcome.Started, outcome.Took = a.request.Endpoint, a.pick.Started, time.Since(a.pick.Started)
	a.service.settle(a.pick.Target, &outcome)
	// The next attempt, or the client's next request, may arrive before this stream has closed.
	a.service.router.Release(&a.pick.Slot)
}
