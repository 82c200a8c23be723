package routing

import (
	"math"
	"slices"
	"time"
)

// curiosity is the share of picks in which an unmeasured target is taken to be as fast as the fastest.
// Without it, a strategy that takes only the best would never measure one.
const curiosity = 0.05

// choose applies the model's strategy to r.candidates, which is not empty.
func (r *Router) choose(call *Call, model *Model, learned *modelState, now time.Time) *candidate {
	if model.Strategy == Adaptive {
		return r.adapt(call, model, learned, now)
	}
	return r.spread(call, model, learned, r.applyRule(&call.Request, model, learned, now), now)
}

// applyRule is for every strategy but Adaptive. In a draw, a deployment's shards together count as one target.
func (r *Router) applyRule(req *Request, model *Model, learned *modelState, now time.Time) *candidate {
	candidates, tuning := r.candidates, model.Tuning
	if len(candidates) == 1 || model.Strategy == Ordered {
		return &candidates[0]
	}
	if model.Strategy == Weighted {
		return r.draw(func(c *candidate) float64 { return float64(c.target.Weight) * c.target.Part() })
	}

	r.appraise(req, learned, now)
	if model.Strategy == Argmin {
		unavailable := func(c candidate) bool { return c.success < tuning.MinAvailability }
		if slices.ContainsFunc(candidates, func(c candidate) bool { return !unavailable(c) }) {
			r.candidates = slices.DeleteFunc(candidates, unavailable)
		}
	}
	r.normalise(func(c *candidate) *float64 { return &c.price })
	r.normalise(func(c *candidate) *float64 { return &c.latency })

	switch model.Strategy {
	case Argmin:
		return r.greatest(func(c *candidate) float64 { return -tuning.Price*c.price - tuning.Latency*c.latency })
	case Utility:
		lambda := tuning.Price * learned.thrift * max(req.Thrift, 1)
		return r.greatest(func(c *candidate) float64 {
			return tuning.Latency*(1-c.latency) + tuning.Reliability*c.success - lambda*c.price
		})
	default:
		for i := range candidates {
			candidates[i].merit = 1 - candidates[i].success
		}
		r.normalise(func(c *candidate) *float64 { return &c.merit })
		return r.draw(func(c *candidate) float64 {
			return (tuning.Price*(1-c.price) + tuning.Latency*(1-c.latency) + tuning.Reliability*(1-c.merit)) * c.target.Part()
		})
	}
}

// appraise fills in what this request would cost and take on each candidate.
func (r *Router) appraise(req *Request, learned *modelState, now time.Time) {
	// Every target is timed over the same length of answer.
	output, timedTokens := learned.outputTokens, float64(startUpTokens)
	if !req.Endpoint.Streams() {
		output = 0
	} else if req.Model.SLO.Total > 0 {
		timedTokens = output
	}
	hopeful := r.random.Float64() < curiosity
	start, anyStream := r.prior(firstToken, hopeful, now)
	pace, _ := r.prior(tokenTime, hopeful, now)
	plain, anyPlain := r.prior(plainPace, hopeful, now)

	for i := range r.candidates {
		c := &r.candidates[i]
		switch {
		case anyPlain && (!req.Stream || !anyStream):
			c.latency = c.state.estimateOr(plainPace, plain, now)
		case anyStream:
			c.latency = c.state.estimateOr(firstToken, start, now) + timedTokens*c.state.estimateOr(tokenTime, pace, now)
		default:
			c.latency = 1
		}
		c.latency *= c.state.strain(now)
		c.price = c.state.priceNow(c.target, now).Of(req.expected(output))
		c.success = c.state.success(now)
	}
}

// prior stands in for a measure that a candidate lacks: the mean of those that have it, or the best when hopeful.
func (r *Router) prior(m measure, hopeful bool, now time.Time) (value float64, anyKnown bool) {
	sum, least, count := 0.0, math.Inf(1), 0
	for i := range r.candidates {
		if e := &r.candidates[i].state.estimates[m]; e.known(now) {
			sum, least, count = sum+e.mean, min(least, e.mean), count+1
		}
	}
	switch {
	case count == 0:
		return 0, false
	case hopeful:
		return least, true
	default:
		return sum / float64(count), true
	}
}

func (s *targetState) estimateOr(m measure, prior float64, now time.Time) float64 {
	if e := &s.estimates[m]; e.known(now) {
		return e.mean
	}
	return prior
}

// normalise maps a cost to 0 for the best candidate and 1 for the worst. Equal values all map to 0.
func (r *Router) normalise(cost func(*candidate) *float64) {
	least, most := math.Inf(1), math.Inf(-1)
	for i := range r.candidates {
		value := *cost(&r.candidates[i])
		least, most = min(least, value), max(most, value)
	}
	for i := range r.candidates {
		if value := cost(&r.candidates[i]); most-least > most*1e-9 {
			*value = (*value - least) / (most - least)
		} else {
			*value = 0
		}
	}
}

// draw picks in proportion to weight, and evenly if no candidate has any.
func (r *Router) draw(weight func(*candidate) float64) *candidate {
	total := 0.0
	for i := range r.candidates {
		r.candidates[i].merit = weight(&r.candidates[i])
		total += r.candidates[i].merit
	}
	point := r.random.Float64() * total
	for i := range r.candidates {
		if point -= r.candidates[i].merit; point < 0 {
			return &r.candidates[i]
		}
	}
	return &r.candidates[r.random.IntN(len(r.candidates))]
}

// greatest breaks ties at random.
func (r *Router) greatest(merit func(*candidate) float64) *candidate {
	var best *candidate
	ties := 0
	for i := range r.candidates {
		c := &r.candidates[i]
		switch c.merit = merit(c); {
		case best == nil || c.merit > best.merit:
			best, ties = c, 1
		case c.merit == best.merit:
			if ties++; r.random.IntN(ties) == 0 {
				best = c
			}
		}
	}
	return best
}
