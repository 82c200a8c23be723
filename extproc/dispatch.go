package extproc

import (
	"strconv"

	"tradewind/internal/llm"
	"tradewind/internal/wire"
)

func (a *attempt) onRequestBody() {
	body, refusal := llm.ParseRequest(a.in.content)
	if refusal != nil {
		a.refuse(refusal)
		return
	}
	call := &a.call
	call.ModelName, call.Stream, call.PromptTokens = body.Model, body.Stream && call.Endpoint.Streams(), body.EstimatedTokens()
	if a.record.AnyLacks() {
		call.Needs = body.Needs()
	}
	if refusal := a.consultBudgets(); refusal != nil {
		a.refuse(refusal)
		return
	}
	if refusal := a.followEarlierCalls(&body); refusal != nil {
		a.refuse(refusal)
		return
	}
	a.joinArm(&body)
	// The wait for room is well within Envoy's message timeout.
	if !a.service.router.Start(call) {
		select {
		case <-a.whenDecided():
		case <-a.stream.Context().Done():
			a.countRequest(false)
			a.done = true
			return
		}
	}
	if call.Refusal == nil {
		call.Refusal = a.openBill()
	}
	if call.Refusal != nil {
		a.refuse(call.Refusal)
		return
	}
	a.dispatch(&body)
	if call.FirstTokenTimeout > 0 {
		a.deadline = a.after(call.FirstTokenTimeout, a.onFirstTokenDeadline)
	}
}

// dispatch sends the attempt to its target, with that backend's path and model name.
func (a *attempt) dispatch(body *llm.Request) {
	call, backend := &a.call, a.call.Target.Backend
	splice := body.Splice(call.Endpoint, call.Target.QuotedNameFor(call.Model), call.AskUsage)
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
	ticket.sieveOrders(call.Endpoint, a.askedUsage)
}
