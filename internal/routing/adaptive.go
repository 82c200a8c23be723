package routing

import (
	"math"
	"time"
)

var (
	// latenessWeight makes a long miss worse than a near one, so that a queue is never joined as a lost cause.
	latenessWeight = 1.0
	// hasteWeight is what a wait as long as the SLO costs, in typical prices. It settles ties in favour of speed.
	hasteWeight = 0.01
	// failureWeight is the part of a miss that a failed attempt counts as, since most are retried in time.
	failureWeight = 0.1

	// tollWeight and tollSteepness shape the charge for a contested target's last seats.
	tollWeight    = 1.0
	tollSteepness = 4.0
	regretWeight  = 1.0 / 300
	roomShare     = 0.5
	queueWeight   = 0.3
	sizeWeight    = 0.0

	// After neglectPicks in a row have passed over a cheaper target, each forgets part of what was held against it.
	neglectPicks  = 30.0
	neglectForget = 0.01
)

// quote is what Adaptive expects of one candidate.
type quote struct {
	// cached is the tokens of the prompt that it is likely to hold.
	cached float64
	terms  terms
}

// adapt takes the candidate with the least price + toll + stake × risk, all in units of a typical request's price.
func (r *Router) adapt(call *Call, model *Model, learned *modelState, now time.Time) *candidate {
	learned.pursuit.notePrompt(call.PromptTokens)
	usual := Tokens{Input: learned.pursuit.promptTokens, Output: learned.outputTokens * oneIf(call.Endpoint.Streams())}
	typical := 0.0
	for _, target := range model.Targets {
		typical += target.PriceAt(now).Of(usual) / float64(len(model.Targets))
	}
	perDollar := 0.0
	if typical > 0 {
		perDollar = 1 / typical
	}
	r.expectCached(call, &learned.pursuit, now)

	spent, thrift := call.spentBy(now), max(call.Thrift, 1)
	chosen := r.greatest(func(c *candidate) float64 {
		c.terms = c.state.termsFor(call.PromptTokens-c.cached, now)
		c.latency = c.state.outlook.forecast.of(&c.terms)
		w := &c.state.outlook.forecast.weights
		queueing := (w[backlogTerm]*c.terms[backlogTerm] + w[overflowTerm]*c.terms[overflowTerm]) / call.Model.patience().Seconds()
		c.state.outlook.hadRoom = queueing < roomShare
		tokens := call.expected(usual.Output)
		tokens.Cached = c.cached
		c.price = perDollar * c.state.priceNow(c.target, now).Of(tokens)
		bill := c.price + queueWeight*queueing*queueing + c.state.toll(now) - c.worthOfCache(&learned.pursuit)
		return -thrift*bill - learned.pursuit.costOfRisk(call, c, spent, now)
	})
	if call.Attempt <= 1 {
		r.notePassedOver(call, model, usual.Output, perDollar, chosen, now)
	}
	return chosen
}

func (s *targetState) termsFor(freshTokens float64, now time.Time) terms {
	o := &s.outlook
	overflow := max(float64(s.taken()+1)-o.running, s.backlog(now)*float64(max(s.queue.Running, 1)), 0)
	return terms{fixedTerm: 1, promptTerm: freshTokens, backlogTerm: o.own.Tokens + o.peers.Tokens, overflowTerm: overflow}
}

// costOfRisk prices the chance that the candidate misses each part of the SLO, of which spent seconds are gone.
func (p *pursuit) costOfRisk(call *Call, c *candidate, spent float64, now time.Time) (cost float64) {
	slo := call.Model.SLO
	failure := failureWeight * (1 - c.state.exactSuccess(now))
	// A plain reply with no total to meet still keeps out of queues that a stream could not bear.
	if deadline := slo.FirstToken.Seconds(); deadline > 0 && (call.Stream || slo.Total == 0) {
		left := timeLeft(deadline, spent)
		risk := chanceAbove(math.Log(left/c.latency), c.state.outlook.forecast.spread) + latenessWeight*max(c.latency-left, 0)/deadline
		cost += p.stakes[firstTokenPart]*(risk+failure)*math.Pow(max(call.PromptTokens/p.promptTokens, 1), sizeWeight) + hasteWeight*c.latency/deadline
	}
	if deadline := slo.Total.Seconds(); deadline > 0 {
		left := timeLeft(deadline, spent) - c.latency
		risk := latenessWeight*max(-left, 0)/deadline + oneIf(left <= 0)
		if left > 0 && call.Endpoint.Streams() {
			risk = p.chanceOfMoreThan(left / c.state.pace(now))
		}
		cost += p.stakes[totalPart]*(risk+failure) + hasteWeight*c.latency/deadline
	}
	return cost
}

// timeLeft starts the clock again for a request that has already missed, which should not be made to wait for ever.
func timeLeft(deadline, spent float64) float64 {
	if spent >= deadline {
		return deadline
	}
	return deadline - spent
}

// pace is the seconds that each token of output is likely to take.
func (s *targetState) pace(now time.Time) float64 {
	weights := &s.outlook.forecast.weights
	return max(s.estimateOr(tokenTime, weights[outputTerm]+weights[crowdedOutputTerm]*float64(s.taken()+1), now), 1e-6)
}

// toll is what a seat is worth to the requests that come later. It keeps the last seats of a cheap target for
// the requests that save the most there.
func (s *targetState) toll(now time.Time) float64 {
	o := &s.outlook
	fill := float64(s.taken()+1) / (min(o.running, s.limit(s.target, now)) + 1)
	return tollWeight * o.regret * math.Pow(min(fill, 2), tollSteepness)
}

// notePassedOver learns what each target could have saved on this request, had it had room or been quick enough.
func (r *Router) notePassedOver(call *Call, model *Model, output, perDollar float64, chosen *candidate, now time.Time) {
	tokens := call.expected(output)
	paid := chosen.target.PriceAt(now).Of(tokens)
	for _, target := range model.Targets {
		o, saving := &r.stateOf(target).outlook, max(paid-target.PriceAt(now).Of(tokens), 0)*perDollar
		o.regret += regretWeight * (saving*oneIf(!o.hadRoom) - o.regret)
		o.hadRoom = false
		if saving > 0 && call.allows(target) {
			if o.neglected++; o.neglected > neglectPicks {
				o.forecast.forget(neglectForget)
			}
		}
	}
	chosen.state.outlook.neglected = 0
}
