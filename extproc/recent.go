package extproc

import (
	"context"
	"strings"
	"sync"
	"time"

	datav3 "github.com/envoyproxy/go-control-plane/envoy/data/accesslog/v3"

	"tradewind/internal/inquiry"
	"tradewind/internal/llm"
	"tradewind/internal/recent"
	"tradewind/internal/routing"
	"tradewind/internal/spend"
	"tradewind/internal/wire"
)

// longestMessage bounds the part of a refusal that is kept, since it may quote a client's model name.
const longestMessage = 600

// trail is an attempt's note, and where the ring last kept it.
type trail struct {
	recent.Note
	place recent.Place
}

// notePick is for an attempt that has its target and its bill.
func (a *attempt) notePick() {
	call, t := &a.call, &a.trail
	t.Request, t.Attempt, t.Stream, t.Started = a.head.id, int32(call.Attempt), call.Stream, call.Started
	t.Strategy, t.Grounds = call.Model.Strategy, call.Grounds()
	if served := call.Target.Model; served.Name != call.Model.Name {
		t.Strategy = served.Strategy
	}
	t.noteBill(&a.bill)
	a.service.recent.Keep(&t.Note, &t.place)
}

func (t *trail) noteBill(bill *spend.Bill) {
	t.Bill, t.Tenant, t.Model, t.Backend, t.Endpoint = bill.ID, bill.Tenant, bill.Model, bill.Backend, bill.Endpoint
}

func (a *attempt) noteRefusal(refusal *llm.Error) {
	t := &a.trail
	t.Refusal = &routing.Refused{Status: refusal.Status, Code: refusal.Code}
	// Once a backend has answered, the message may quote it, and it may have quoted the prompt.
	if t.Backend == "" {
		t.Refusal.Message = strings.Clone(refusal.Message[:min(len(refusal.Message), longestMessage)])
		t.Request, t.Attempt, t.Stream, t.Started = a.head.id, int32(a.call.Attempt), a.call.Stream, time.Now()
		if t.Tenant, t.Endpoint = a.call.Tenant, a.call.Endpoint; a.call.Model != nil {
			t.Model = string(a.call.Model.Name)
		}
	}
	a.service.recent.Keep(&t.Note, &t.place)
}

// trailOf begins the note of an attempt that the access log tells of.
func trailOf(entry *datav3.HTTPAccessLogEntry) (t trail) {
	t.Request = recent.IDOf([]byte(entry.GetRequest().GetRequestId()))
	t.Unpicked = entry.GetCommonProperties().GetUpstreamCluster() == wire.FallbackCluster
	if detail := entry.GetResponse().GetResponseCodeDetails(); detail != "via_upstream" {
		t.Detail = detail
	}
	return t
}

// attendInquiries answers each xds replica's questions, from the first record on.
func (s *Service) attendInquiries(ctx context.Context, addresses []string) {
	select {
	case <-s.ready:
	case <-ctx.Done():
		return
	}
	witness := inquiry.Witness{
		Credentials: s.Credentials, Find: s.recent.Find, Explain: s.explain,
		Self: func() inquiry.Extproc { return inquiry.Extproc{Name: s.Name, Region: s.record.Load().Region} },
	}
	var attending sync.WaitGroup
	for _, address := range addresses {
		attending.Go(func() { witness.Attend(ctx, address) })
	}
	attending.Wait()
}

// explain consults the budgets as an attempt does, and leaves the rest to the router.
func (s *Service) explain(r *inquiry.Rehearsal) routing.Explanation {
	a := attempt{service: s, record: s.record.Load()}
	a.call.Request = routing.Request{
		Tenant: r.Tenant, AskedScope: r.Scope, AskedPriority: r.Priority, ModelName: r.Model, Endpoint: r.Endpoint,
		Stream: r.Stream, PromptTokens: r.InputTokens, Needs: r.Needs,
	}
	refusal := a.consultBudgets()
	explanation := s.router.Explain(a.call.Request, r.OutputTokens)
	if refusal != nil {
		explanation.Refusal, explanation.Waits = &routing.Refused{Status: refusal.Status, Code: refusal.Code, Message: refusal.Message}, false
		for i := range explanation.Candidates {
			explanation.Candidates[i].Chance = 0
		}
	}
	return explanation
}
