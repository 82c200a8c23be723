package extproc

import (
	"bytes"
	"net/http"
	"time"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
	"tradewind/internal/wire"
)

const (
	// holdLimit is how much of a reply is kept from the client while it might still be tried elsewhere.
	holdLimit = 64 << 10
	// watchLimit is how far into a stream the first token is looked for.
	watchLimit = 1 << 20
	// tailSize is how much of a long plain reply's end is searched for its usage.
	tailSize = 16 << 10
	// extendAfter is well within Envoy's message timeout. Most replies are judged sooner, and need no extension.
	extendAfter = wire.MessageTimeout / 4
	// recheckAlternatives is how often an overdue stream looks for somewhere better to go.
	recheckAlternatives = time.Second
)

// replyState is what has come from the backend so far.
type replyState struct {
	status int
	// eventStream is a stream that was asked for; opaque is a reply in a form that can't be judged.
	eventStream, opaque bool
	// headers is kept for failures, which may name a wait.
	headers map[string]string
	// body is a plain reply while it is held, and its tail after that.
	body    []byte
	size    int
	opening llm.Opening
	// Until released, the client has seen nothing: the headers and heldChunks chunks are unanswered.
	released   bool
	heldChunks int
}

func (r *replyState) succeeded() bool { return r.status/100 == 2 }

func (a *attempt) onReplyHeaders() {
	r := &a.reply
	a.in.eachHeader(func(name, value []byte) {
		switch string(name) {
		case ":status":
			r.status = wholeNumber(value)
		case "content-type":
			r.eventStream = bytes.HasPrefix(value, []byte("text/event-stream"))
		case wire.RetryHeader:
			// A response flag in the stamp marks a reply of Envoy's own, which only some versions show us.
			// The access log settles those.
			a.done = !bytes.HasSuffix(value, []byte("-"))
		case "content-encoding":
			r.opaque = string(value) != "identity"
		}
	})
	if a.done {
		return
	}
	if !r.succeeded() {
		r.eventStream, r.headers = false, map[string]string{}
		a.in.eachHeader(func(name, value []byte) { r.headers[string(name)] = string(value) })
	}
	if r.eventStream && !a.call.Stream {
		r.eventStream, r.opaque = false, true
	}
	r.opening.Endpoint = a.call.Endpoint

	switch {
	case a.in.endOfStream:
		a.onPlainEnd(nil)
	case r.succeeded() && r.opaque:
		a.settle(routing.Outcome{Class: llm.Success})
		a.finishSettled()
	case r.eventStream && a.call.Last:
		a.release(nil)
	default:
		a.hold()
	}
}

func (a *attempt) onReplyBody() {
	r, chunk := &a.reply, a.in.content
	r.heldChunks++
	r.size += len(chunk)
	switch {
	case r.eventStream:
		a.onEvents(chunk)
	case a.in.endOfStream && len(r.body) == 0:
		a.onPlainEnd(chunk)
	case a.in.endOfStream || r.size > holdLimit && !r.succeeded():
		a.onPlainEnd(append(r.body, chunk...))
	case r.size > holdLimit:
		r.body = append(r.body, chunk...)
		a.noteStateIn(r.body, !r.released)
		r.body = r.body[:copy(r.body, r.body[max(len(r.body)-tailSize, 0):])]
		if !r.released {
			a.service.router.Unwatch(&a.call)
		}
		a.release(nil)
	default:
		r.body = append(r.body, chunk...)
		a.hold()
	}
}

// onPlainEnd judges a reply that is not an event stream. If it was released for its size, body is only its tail.
func (a *attempt) onPlainEnd(body []byte) {
	var usage llm.Usage
	var failure llm.Failure
	switch r := &a.reply; {
	case !r.succeeded():
		failure = llm.Classify(r.status, body)
	case r.released:
		usage.Read(body)
	default:
		usage, failure = llm.JudgeReply(body)
	}
	if failure.Class != llm.Success {
		a.fail(failure, body)
		return
	}
	a.noteStateIn(body, !a.reply.released)
	a.settle(routing.Outcome{Class: llm.Success, Usage: usage})
	a.finishSettled()
}

func (a *attempt) onEvents(chunk []byte) {
	r := &a.reply
	switch progress := r.opening.Feed(chunk); {
	case progress == llm.Answering:
		a.onFirstToken()
	case progress == llm.Failed:
		a.fail(r.opening.Failure, nil)
	case a.in.endOfStream:
		a.fail(llm.Failure{Class: llm.Broken, Status: http.StatusBadGateway, Message: "the stream ended before any token"}, nil)
	case r.size > watchLimit:
		a.service.router.Unwatch(&a.call)
		a.runOn(nil)
	case r.released || r.size > holdLimit:
		a.release(nil)
	default:
		a.hold()
	}
}

func (a *attempt) onFirstToken() {
	target := a.call.Target
	took := a.service.router.FirstToken(&a.call).Seconds()
	a.service.metrics.of(target).noteFirstToken(a.call.Endpoint, took)
	if a.stored {
		a.service.noteOrigin(a.call.Tenant, target, a.reply.opening.ResponseID)
	}
	a.runOn(func(ticket ticketWriter) {
		ticket.number(wire.TicketFirstToken, took)
		a.noteWait(ticket)
		ticket.number(wire.TicketPreamble, float64(a.reply.opening.Shape.Preamble))
		ticket.number(wire.TicketEventSize, float64(a.reply.opening.Shape.Event))
	})
}

func (a *attempt) onFirstTokenDeadline() {
	switch {
	case a.reply.released:
	case a.service.router.Prospect(&a.call, llm.Broken) == routing.Alternative:
		a.settle(routing.Outcome{Class: llm.Broken})
		a.retry(wire.CauseSlow)
	default:
		a.deadline.Reset(recheckAlternatives)
	}
}

// hold leaves the latest message unanswered. Envoy restarts its timer at each message, so each needs its own extension.
func (a *attempt) hold() {
	if a.extendHold != nil {
		a.extendHold.Reset(extendAfter)
		return
	}
	a.extendHold = a.after(extendAfter, func() {
		if !a.reply.released {
			a.send(a.out.extendTimeout(wire.LongestHold))
		}
	})
}

// release answers every waiting message in order, which lets the reply through. The first answer carries
// what note adds to the ticket.
func (a *attempt) release(note func(ticketWriter)) {
	r := &a.reply
	send := func(out *outbound) {
		if note != nil {
			note(out.ticket())
			note = nil
		}
		a.send(out)
	}
	if !r.released {
		r.released = true
		out := a.out.reset(0).answer(responseHeaders)
		// Envoy's own stamp on a 200 earns no retry.
		if r.status != http.StatusOK {
			out.header(wire.RetryHeader, wire.RetryNo)
		}
		out.header(wire.ModelHeader, a.servedModel())
		send(out)
	}
	for ; r.heldChunks > 0; r.heldChunks-- {
		send(a.out.reset(0).answer(responseBody))
	}
}

// servedModel is the client's name for the model, unless its fallback is answering.
func (a *attempt) servedModel() string {
	if served := a.call.Target.Model; served != a.call.Model {
		return string(served.Name)
	}
	return a.call.ModelName
}

// runOn lets a stream through and leaves the rest of it to Envoy, and its outcome to the access log.
func (a *attempt) runOn(note func(ticketWriter)) {
	a.leave(note)
	a.runsOn = true
}

// finishSettled lets a reply through whose outcome has been settled here.
func (a *attempt) finishSettled() {
	a.countRequest(a.outcome != llm.Success)
	a.leave(func(ticket ticketWriter) { ticket.flag(wire.TicketOpen, false) })
}

// leave is release for the last time. If the headers' answer can carry the note, the chunks get none: the end of
// the gRPC stream lets them all through, for less.
func (a *attempt) leave(note func(ticketWriter)) {
	if !a.reply.released {
		a.reply.heldChunks = 0
	}
	a.release(note)
	a.done = true
}
