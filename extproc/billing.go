package extproc

import (
	"context"
	"strings"
	"time"

	datav3 "github.com/envoyproxy/go-control-plane/envoy/data/accesslog/v3"
	"google.golang.org/protobuf/types/known/structpb"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
	"tradewind/internal/spend"
	"tradewind/internal/wire"
)

// consultBudgets comes before the pick, so that a spent budget takes no place in a queue.
func (a *attempt) consultBudgets() (refusal *llm.Error) {
	call := &a.call
	if !a.record.AnyBudget() || spend.Free(call.Endpoint) {
		return nil
	}
	// A model that is unknown or off limits is the router's to refuse.
	access, _ := a.record.AccessOf(call.Tenant, call.AskedScope)
	if model, _ := a.record.ModelFor(access, call.ModelName); model != nil {
		call.Thrift, refusal = a.service.meter.Check(call.Tenant, string(model.Name))
	}
	return refusal
}

// openBill comes after the pick, which sets the price, and which may have gone to the model's fallback.
func (a *attempt) openBill() *llm.Error {
	call := &a.call
	a.bill = spend.Bill{
		Line: spend.LineOf(call.Tenant, call.Target), Endpoint: call.Endpoint,
		Price: call.Price, Expected: call.Expected, RequestBytes: float64(a.body.size),
	}
	return a.service.meter.Admit(&a.bill)
}

// charge settles the bill of an attempt whose end this replica saw.
func (a *attempt) charge(outcome *routing.Outcome) {
	ending := spend.Ending{Class: outcome.Class, Status: a.reply.status, Usage: outcome.Usage, ReplyBytes: int64(a.reply.size)}
	// An event stream is settled here only if it had no token.
	if ending.Stream = a.call.Stream && outcome.Class != llm.Success; ending.Stream {
		ending.Shape.Preamble = ending.ReplyBytes
	}
	a.service.charge(&a.trail, &a.bill, &ending, a.call.Started, time.Since(a.call.Started), outcome.FirstToken)
	a.service.chargeArm(a.mark, &a.bill, &ending)
}

func billIn(ticket map[string]*structpb.Value) (spend.Bill, bool) {
	return spend.ParseBill(ticket[wire.TicketBill].GetStringValue())
}

// fallbackBill is for an attempt that Envoy routed by itself, and so has the prices of the moment that it is heard of.
func fallbackBill(entry *datav3.HTTPAccessLogEntry, record *routing.Record) (bill spend.Bill, known bool) {
	request := entry.GetRequest()
	path, _, _ := strings.Cut(request.GetPath(), "?")
	endpoint, isInference := llm.EndpointAt(path)
	target := record.Targets()[entry.GetResponse().GetResponseHeaders()[wire.TargetHeader]]
	if target == nil || !isInference {
		return bill, false
	}
	size := float64(request.GetRequestBodyBytes())
	return spend.Bill{
		Line: spend.LineOf(request.GetRequestHeaders()[wire.TenantHeader], target), Endpoint: endpoint,
		Price:    target.PriceAt(entry.GetCommonProperties().GetStartTime().AsTime()),
		Expected: routing.Tokens{Input: size / llm.BytesPerToken}, RequestBytes: size,
	}, true
}

func endingOf(entry *datav3.HTTPAccessLogEntry, ticket map[string]*structpb.Value, outcome *routing.Outcome) spend.Ending {
	response := entry.GetResponse()
	ending := spend.Ending{
		Class: outcome.Class, Usage: outcome.Usage, Stream: outcome.Streamed,
		Unsent: entry.GetCommonProperties().GetTimeToFirstUpstreamTxByte() == nil,
		Shape: llm.StreamShape{
			Preamble: int64(ticket[wire.TicketPreamble].GetNumberValue()), Event: int64(ticket[wire.TicketEventSize].GetNumberValue()),
		},
	}
	// Without the verdict that every reply from a backend gets, the status and body are Envoy's own.
	if verdict := response.GetResponseHeaders()[wire.RetryHeader]; verdict == wire.RetryNo || strings.HasSuffix(verdict, "-") {
		ending.Status, ending.ReplyBytes = int(response.GetResponseCode().GetValue()), int64(response.GetResponseBodyBytes())
	}
	return ending
}

// loadBudgets has a replica that is starting hear from the others before it serves, if the store answers.
func (s *Service) loadBudgets(ctx context.Context, record *routing.Record) {
	s.meter.Load(record)
	if s.record.Load() == nil && record.AnyBudget() {
		_ = s.meter.Trade(ctx) // The record's own balances stand in.
	}
}

func (s *Service) shareSpend(ctx context.Context) {
	if err := s.meter.Run(ctx); err != nil {
		s.Log.Error("this replica stops with spend that it could not share", "error", err)
	}
}
