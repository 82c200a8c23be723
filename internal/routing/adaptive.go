package routing

import (
	"math"
	"time"

	"tradewind/internal/llm"
)

// Weights are in typical prices: the mean, over a model's targets, of what its usual request costs.
const (
	// hasteWeight is the cost of a wait as long as the SLO. It settles ties in favour of speed.
	hasteWeight = 0.01
	// queueWeight is the cost of queueing for half the SLO, and grows with the square. A longer queue gets
	// no more work out of a target, and makes the requests behind it miss.
	queueWeight = 0.3
	// failureWeight is the part of a miss that a failed attempt counts as, since most are retried in time.
	failureWeight = 0.1
)

// quote is what Adaptive expects of one candidate.
type quote struct {
	// cached is the tokens of the prompt that it is likely to hold.
	cached float64
	terms  terms
	// queueing is the part of its forecast that other requests cause, over the model's patience.
	queueing float64
	// hope is the part that was taken off its forecast for neglect.
	hope float64
}

// adapt takes the candidate with the least sum of its price, what its seat is worth to others, and its risk of
// missing the SLO at the model's present stakes.
func (r *Router) adapt(call *Call, model *Model, learned *modelState, now time.Time) *candidate {
	p := &learned.pursuit
	p.notePrompt(call.PromptTokens)
	output := learned.outputTokens * oneIf(call.Endpoint.Streams())
	usual := Tokens{Input: p.promptTokens, Output: output, Bytes: (p.promptTokens + output) * llm.BytesPerToken}
	typical := typicalPrice(model, usual, now)
	r.expectCached(call, p, now)

	spent, thrift, patience := call.spentBy(now), max(call.Thrift, 1), call.Model.patience().Seconds()
	chosen := r.greatest(func(c *candidate) float64 {
		forecast, kept := &c.state.outlook.forecast, 1-c.state.outlook.hope
		c.terms = c.state.termsFor(call.PromptTokens-c.cached, now)
		c.latency, c.queueing = kept*forecast.of(&c.terms), kept*forecast.queueing(&c.terms)/patience
		if unforeseen := c.state.waitForSeats(call, &c.terms, output, now) - c.queueing*patience; unforeseen > 0 {
			c.latency, c.queueing = c.latency+unforeseen, c.queueing+unforeseen/patience
		}
		tokens := call.expected(output)
		tokens.Cached = c.cached
		c.price = c.state.priceNow(c.target, now).Of(tokens) / typical
		toOthers := queueWeight*c.queueing*c.queueing + c.state.toll(now) - c.worthOfCache(call, p)
		return -thrift*c.price - toOthers - p.costOfRisk(call, c, spent, now)
	})
	chosen = r.spread(call, model, learned, chosen, now)
	if call.Attempt <= 1 {
		r.noteRegrets(call, model, chosen, output, typical, now)
	}
	r.noteNeglect(chosen)
	return chosen
}

// typicalPrice is 1 where all targets are free, which leaves every price at 0.
func typicalPrice(model *Model, usual Tokens, now time.Time) (mean float64) {
	for _, target := range model.Targets {
		mean += target.PriceAt(now).Of(usual) / float64(len(model.Targets))
	}
	return mean + oneIf(mean == 0)
}

func (s *targetState) termsFor(freshTokens float64, now time.Time) terms {
	o := &s.outlook
	// The backend's own queue also shows the requests that came by another way.
	overflow := max(float64(s.taken()+1)-o.running, s.backlog(now)*float64(max(s.queue.Running, 1)))
	return terms{fixedTerm: 1, promptTerm: freshTokens, backlogTerm: o.own.Tokens + o.peers.Tokens, overflowTerm: overflow}
}

// waitForSeats is how long the requests ahead would take to get their seats, once a silent stream shows that the target
// has a queue. The forecast learns this only from answers, which come too late when each holds its seat for long.
func (s *targetState) waitForSeats(call *Call, x *terms, output float64, now time.Time) float64 {
	oldest, o := s.awaiting.first, &s.outlook
	if x[overflowTerm] <= 0 || oldest == nil || !oldest.Stream || o.running < 1 || !s.estimates[tokenTime].known(now) {
		return 0
	}
	unqueued := o.forecast.of(&oldest.bet.terms) - o.forecast.queueing(&oldest.bet.terms)
	if now.Sub(oldest.Started).Seconds() < unqueued+call.Model.patience().Seconds()/2 {
		return 0
	}
	return x[overflowTerm] * output * s.estimates[tokenTime].mean / o.running
}

// costOfRisk prices the chance that the candidate misses each part of the SLO, of which spent seconds are gone.
func (p *pursuit) costOfRisk(call *Call, c *candidate, spent float64, now time.Time) (cost float64) {
	failure := failureWeight * (1 - c.state.exactSuccess(now))
	charge := func(which part, chance func(left float64) float64) {
		deadline := call.Model.SLO.part(which).Seconds()
		if deadline == 0 {
			return
		}
		// A request that has already missed starts the clock again, so that it is not made to wait for ever.
		left := deadline - spent*oneIf(spent < deadline)
		// A long miss is worse than a near one, or any queue would do for a lost cause.
		lateness := max(c.latency-left, 0) / deadline
		cost += p.stakes[which]*(chance(left)+lateness+failure) + hasteWeight*c.latency/deadline
	}
	startsLate := func(left float64) float64 {
		return chanceAbove(math.Log(left/c.latency), c.state.outlook.forecast.spread)
	}

	// A plain reply with no total to meet still keeps out of queues that a stream could not bear.
	if call.Stream || call.Model.SLO.Total == 0 {
		charge(firstTokenPart, startsLate)
	}
	charge(totalPart, func(left float64) float64 {
		if left <= c.latency || !call.Endpoint.Streams() {
			return startsLate(left)
		}
		return p.chanceOfMoreThan((left - c.latency) / c.state.pace(now))
	})
	return cost
}

// pace is the seconds that each token of output is likely to take.
func (s *targetState) pace(now time.Time) float64 {
	o := &s.outlook
	pace := o.forecast.weights[outputTerm] + o.forecast.weights[crowdedOutputTerm]*min(float64(s.taken()), o.running)
	return max((1-o.hope)*s.estimateOr(tokenTime, pace, now), 1e-6)
}
