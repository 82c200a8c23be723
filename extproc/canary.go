package extproc

import (
	"cmp"
	"regexp"
	"time"

	datav3 "github.com/envoyproxy/go-control-plane/envoy/data/accesslog/v3"
	"google.golang.org/protobuf/types/known/structpb"

	"tradewind/internal/canary"
	"tradewind/internal/llm"
	"tradewind/internal/routing"
	"tradewind/internal/spend"
	"tradewind/internal/wire"
)

var earnsRetry = regexp.MustCompile("^(" + wire.RetriableStamp + ")$")

// joinArm puts the request on one side of its model's canary, if there is one.
func (a *attempt) joinArm(body *llm.Request) {
	if a.head.arrival == "" {
		return
	}
	trial := a.record.TrialOf(a.call.ModelName)
	if trial == nil {
		return
	}
	key := a.session(body)
	// A prompt's affinity would not do: its short prefixes are common to many sessions, and its long ones come with time.
	if key == "" && a.call.Affinity != (routing.Affinity{}) {
		key = body.FirstUserMessage()
	}
	a.mark = canary.Assign(trial, routing.SessionAffinity(a.call.Tenant, cmp.Or(key, a.head.arrival))[0])
	a.call.OnTrial = a.mark.Arm() == canary.NewArm
}

// age counts the earlier attempts and the wait for room.
func (a *attempt) age() time.Duration { return a.head.elapsed + time.Since(a.head.received) }

// countRequest is for a request that ends with this attempt, and here.
func (a *attempt) countRequest(failed bool) {
	if a.mark != 0 {
		a.service.arms.Finish(a.mark, canary.Result{Failed: failed, Stream: a.call.Stream, Waited: a.age()})
	}
}

func (a *attempt) noteArm(ticket ticketWriter) {
	if a.mark != 0 {
		ticket.number(wire.TicketCanary, float64(a.mark))
		ticket.flag(wire.TicketLast, a.call.Attempt >= a.call.Record.Attempts)
		ticket.number(wire.TicketElapsed, a.head.elapsed.Seconds())
	}
}

func (a *attempt) noteWait(ticket ticketWriter) {
	if a.mark != 0 {
		ticket.number(wire.TicketWaited, a.age().Seconds())
	}
}

func (s *Service) chargeArm(mark canary.Mark, bill *spend.Bill, ending *spend.Ending) {
	if mark != 0 {
		s.arms.Charge(mark, bill.Settle(ending).Cost().USD())
	}
}

// markIn is zero for an attempt that an extproc has counted already.
func markIn(ticket map[string]*structpb.Value) canary.Mark {
	if !ticket[wire.TicketOpen].GetBoolValue() {
		return 0
	}
	return canary.Mark(ticket[wire.TicketCanary].GetNumberValue())
}

// countRequest counts a request, unless Envoy goes on to another attempt of it.
func (l accessLog) countRequest(mark canary.Mark, entry *datav3.HTTPAccessLogEntry, ticket map[string]*structpb.Value, outcome *routing.Outcome) {
	failed := outcome.Class != llm.Success && outcome.Class != llm.ClientLeft
	if failed && !ticket[wire.TicketLast].GetBoolValue() && earnsRetry.MatchString(entry.GetResponse().GetResponseHeaders()[wire.RetryHeader]) {
		return
	}
	waited := cmp.Or(ticket[wire.TicketWaited].GetNumberValue(),
		ticket[wire.TicketElapsed].GetNumberValue()+entry.GetCommonProperties().GetDuration().AsDuration().Seconds())
	l.service.arms.Finish(mark, canary.Result{Failed: failed, Stream: outcome.Streamed, Waited: time.Duration(waited * float64(time.Second))})
}
