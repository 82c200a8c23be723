package extproc

import (
	"time"

	"tradewind/internal/requestlog"
	"tradewind/internal/spend"
)

// charge meters an attempt, and remembers and logs it at the same figures.
func (s *Service) charge(t *trail, bill *spend.Bill, ending *spend.Ending, started time.Time, took, firstToken time.Duration) {
	totals, repeated := s.meter.Charge(bill, ending)
	if repeated {
		return
	}
	t.noteBill(bill)
	t.Started, t.Took, t.FirstToken, t.Stream = started, took, firstToken, t.Stream || ending.Stream
	t.Ended, t.Class, t.Status, t.Cost = true, ending.Class, int32(ending.Status), totals.Cost().USD()
	t.Usage, t.Estimated = totals.Usage()
	s.recent.Keep(&t.Note, &t.place)
	if s.requests == nil {
		return
	}
	s.requests.Add(&requestlog.Entry{
		Time: started, RequestID: t.Request.String(), Tenant: bill.Tenant, Model: bill.Model, Backend: bill.Backend,
		Endpoint: bill.Endpoint.String(), Outcome: ending.Class.String(), Streamed: ending.Stream,
		InputTokens: t.Usage.Input, CachedTokens: t.Usage.Cached, OutputTokens: t.Usage.Output,
		FirstToken: firstToken.Seconds(), Total: took.Seconds(), Cost: t.Cost, Estimated: t.Estimated,
	})
}
