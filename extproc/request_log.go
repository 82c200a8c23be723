package extproc

import (
	"time"

	"tradewind/internal/requestlog"
	"tradewind/internal/spend"
)

// charge meters an attempt, and logs it at the same figures.
func (s *Service) charge(bill *spend.Bill, ending *spend.Ending, started time.Time, took, firstToken time.Duration) {
	totals, repeated := s.meter.Charge(bill, ending)
	if s.requests == nil || repeated {
		return
	}
	usage, estimated := totals.Usage()
	s.requests.Add(&requestlog.Entry{
		Time: started, Tenant: bill.Tenant, Model: bill.Model, Backend: bill.Backend, Endpoint: bill.Endpoint.String(),
		Outcome: ending.Class.String(), Streamed: ending.Stream,
		InputTokens: usage.Input, CachedTokens: usage.Cached, OutputTokens: usage.Output,
		FirstToken: firstToken.Seconds(), Total: took.Seconds(), Cost: totals.Cost().USD(), Estimated: estimated,
	})
}
