package routing

import "time"

// A sibling is a near-equal of the shard that a strategy chose if it is within all of these.
const (
	// nearRTT takes in the regions of one scope, at their default distance, and leaves out other continents.
	nearRTT     = 50 * time.Millisecond
	nearPrice   = 1.05
	nearWait    = 1.5
	nearSuccess = 0.05
	// nearMerit is in Adaptive's typical prices.
	nearMerit = 0.05
)

// spread shares a shard's pick among its near-equals, by their replicas. A strategy that takes the best would
// otherwise fill one shard before it touched the next, on the strength of a few milliseconds.
func (r *Router) spread(call *Call, model *Model, learned *modelState, chosen *candidate, now time.Time) *candidate {
	if chosen.target.family == nil || chosen.cached > 0 || model.Strategy == Weighted {
		return chosen
	}
	farthest := chosen.target.Backend.Shard.RTT
	if model.Strategy != Ordered {
		farthest += nearRTT
	}
	tokens := call.expected(learned.outputTokens)
	dearest := nearPrice * chosen.state.priceNow(chosen.target, now).Of(tokens)
	slowest := nearWait*chosen.state.usualWait(call.Stream, tokens.Output, now) + call.Model.patience().Seconds()/4
	leastSuccess := chosen.state.exactSuccess(now) - nearSuccess

	total := 0.0
	for i := range r.candidates {
		c := &r.candidates[i]
		near := c.target.family == chosen.target.family && c.target.Backend.Shard.RTT <= farthest
		if near && c != chosen && model.Strategy != Ordered {
			near = (model.Strategy != Adaptive || c.merit >= chosen.merit-nearMerit) && c.state.exactSuccess(now) >= leastSuccess &&
				c.state.usualWait(call.Stream, tokens.Output, now) <= slowest && c.state.priceNow(c.target, now).Of(tokens) <= dearest
		}
		total += c.state.size * oneIf(near)
		c.reach = total
	}
	// Of two draws, the one with fewer requests for each replica wins. Whole numbers leave a light load to the first.
	first, second := r.reaching(r.random.Float64()*total), r.reaching(r.random.Float64()*total)
	if second.state.taken()/int(second.state.size) < first.state.taken()/int(first.state.size) {
		return second
	}
	return first
}

func (r *Router) reaching(point float64) *candidate {
	i := 0
	for i < len(r.candidates)-1 && r.candidates[i].reach <= point {
		i++
	}
	return &r.candidates[i]
}

// usualWait is the seconds to a first token or a plain reply, and 0 until that is measured.
func (s *targetState) usualWait(stream bool, output float64, now time.Time) float64 {
	if stream {
		return s.estimateOr(firstToken, 0, now)
	}
	return s.estimateOr(plainPace, 0, now) * (output + startUpTokens)
}
