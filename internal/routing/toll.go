package routing

import "time"

const (
	// tollWeight is the toll on a full target, as a multiple of its regret.
	tollWeight = 2.0
	// refusalsWhenFull is the failure rate at which a target counts as full. That is all that a rate limit shows.
	refusalsWhenFull = 0.1
	// longestRoomyQueue is the most queueing, over the model's patience, at which a target still has room.
	longestRoomyQueue = 0.5
	regretWeight      = 1.0 / 300

	// Once neglectPicks have passed over a cheaper target, each further one takes neglectForget off its forecast.
	neglectPicks  = 30.0
	neglectForget = 0.01
	mostHope      = 0.999
)

// toll is what a seat is worth to the requests that come later. It keeps the last seats of a cheap target for
// the requests that save the most there, and is 0 on a target that nobody has found full.
func (s *targetState) toll(now time.Time) float64 {
	o := &s.outlook
	if o.regret == 0 {
		return 0
	}
	fill := min(float64(s.taken()+1)/(min(o.running, s.limit(s.target, now))+1), 2)
	refusals := min((1-s.exactSuccess(now))/refusalsWhenFull, 2)
	return tollWeight * o.regret * max(fill*fill*fill*fill, refusals)
}

// noteRegrets learns what each target that lacked room could have saved on this request.
func (r *Router) noteRegrets(call *Call, model *Model, chosen *candidate, output, typical float64, now time.Time) {
	tokens := call.expected(output)
	paid, candidates := chosen.target.PriceAt(now).Of(tokens), r.candidates
	for _, target := range model.Targets {
		state, saving := r.stateOf(target), max(paid-target.PriceAt(now).Of(tokens), 0)/typical
		// The candidates are in the order of the targets. Any other is full, unless it is broken or off limits.
		var full bool
		if len(candidates) > 0 && candidates[0].target == target {
			full, candidates = candidates[0].queueing > longestRoomyQueue, candidates[1:]
		} else {
			full = call.allows(target) && state.breaker.share(now) == 1
		}
		state.outlook.regret += regretWeight * (saving*oneIf(full) - state.outlook.regret)
	}
}

// noteNeglect sees to it that a cheap target which lost on its forecast is tried again, and the sooner the
// more narrowly it lost. The pick uses up the hope, so a target that is still slow costs one request.
func (r *Router) noteNeglect(chosen *candidate) {
	taken := &chosen.state.outlook
	chosen.hope, taken.hope, taken.neglected = taken.hope, 0, 0
	for i := range r.candidates {
		if c := &r.candidates[i]; c.price < chosen.price {
			o := &c.state.outlook
			if o.neglected++; o.neglected > neglectPicks {
				o.hope = min(o.hope+(1-o.hope)*c.forgetfulness(), mostHope)
			}
		}
	}
}

// forgetfulness is lower for a target that lost on its queue, which other replicas may well be keeping up.
func (c *candidate) forgetfulness() float64 {
	if c.queueing > longestRoomyQueue {
		return neglectForget / 10
	}
	return neglectForget
}
