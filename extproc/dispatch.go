package extproc

import (
	"strconv"

	"tradewind/internal/llm"
	"tradewind/internal/wire"
)

func (a *attempt) onRequest(parsed llm.Request, refusal *llm.Error) {
	if refusal != nil {
		a.refuse(refusal)
		return
	}
	a.body.parsed = parsed
	call, body := &a.call, &a.body.parsed
	call.ModelName, call.Stream, call.PromptTokens = body.Model, body.Stream && call.Endpoint.Streams(), body.EstimatedTokens()
	if a.record.AnyLacks() {
		call.Needs = body.Needs()
	}
	if refusal := a.consultBudgets(); refusal != nil {
		a.refuse(refusal)
		return
	}
	a.followEarlierCalls(body)
}

// pick may have to wait for room, which is well within Envoy's message timeout.
func (a *attempt) pick() {
	a.joinArm(&a.body.parsed)
	if a.body.queued = !a.service.router.Start(&a.call); !a.body.queued {
		a.onDecided()
	}
}

func (a *attempt) onDecided() {
	call := &a.call
	if call.Refusal == nil {
		call.Refusal = a.openBill()
	}
	if call.Refusal != nil {
		a.refuse(call.Refusal)
		return
	}
	a.dispatch()
	a.dropBody()
	a.notePick()
	if call.FirstTokenTimeout > 0 {
		a.deadline = a.after(call.FirstTokenTimeout, a.onFirstTokenDeadline)
	}
}

// dispatch sends the attempt to its target, with that backend's path and model name.
func (a *attempt) dispatch() {
	call, backend := &a.call, a.call.Target.Backend
	splice := a.body.parsed.Splice(call.Endpoint, call.Target.QuotedNameFor(call.Model), call.AskUsage)
	a.askedUsage = splice.AsksForUsage

	out := &a.out
	if splice.Changed() {
		out.reset(splice.Len()).answer(requestBody).replaceBody(&splice)
	} else {
		out.reset(0).answer(requestBody)
	}
	out.header(wire.ClusterHeader, backend.Cluster)
	if backend.BasePath != llm.BasePath {
		out.header(":path", backend.BasePath+call.Endpoint.Suffix()+a.head.query)
	}
	// Zero would mean no timeout.
	out.header(wire.TimeoutHeader, strconv.FormatInt(max(call.Remaining.Milliseconds(), 1), 10))
	if call.Stream {
		out.header(wire.IdleHeader, wire.IdleValue(call.Model.Silence()))
	}
	out.number(fieldClearRouteCache, 1)
	a.writeTicket(out.ticket())
	a.send(out)
}

// writeTicket gives an attempt all that any replica needs to settle it. A plain reply that ends well is settled here.
func (a *attempt) writeTicket(ticket ticketWriter) {
	call := &a.call
	ticket.text(wire.TicketTarget, call.Target.ID)
	ticket.flag(wire.TicketOpen, true)
	ticket.bill(&a.bill)
	a.noteArm(ticket)
	if !call.Stream {
		return
	}
	ticket.flag(wire.TicketStream, true)
	a.handover = a.service.handovers.offer(call)
	ticket.number(wire.TicketCall, float64(a.handover))
	ticket.number(wire.TicketSieve, float64(llm.SieveNumber(call.Endpoint, a.askedUsage)))
}
