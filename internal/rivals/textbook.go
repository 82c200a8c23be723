package rivals

import (
	"time"

	"tradewind/internal/llm"
	"tradewind/internal/sim"
)

const (
	throttledCooldown = time.Second
	brokenCooldown    = 5 * time.Second
	failuresToCool    = 3
)

// cooling adds the usual breaker: a short rest after a 429, and a longer one after failures in a row.
type cooling struct {
	base
	failures []int
}

func newCooling(fleet sim.Fleet) cooling {
	return cooling{newBase(fleet), make([]int, len(fleet.Targets))}
}

func (c *cooling) End(a *sim.Attempt, class llm.Class) {
	c.base.End(a, class)
	switch class {
	case llm.Success:
		c.failures[a.Target] = 0
	case llm.Throttled:
		c.coolUntil[a.Target] = max(c.coolUntil[a.Target], c.Now()+throttledCooldown)
	default:
		if c.failures[a.Target]++; c.failures[a.Target] >= failuresToCool {
			c.coolUntil[a.Target] = c.Now() + brokenCooldown
		}
	}
}

type roundRobin struct {
	cooling
	last int
}

func newRoundRobin(fleet sim.Fleet) sim.Policy { return &roundRobin{cooling: newCooling(fleet)} }

func (r *roundRobin) Pick(a *sim.Attempt) int {
	count := len(r.Targets)
	r.last = least(r.available(a), func(target int) float64 { return float64((target - r.last - 1 + count) % count) })
	return r.send(r.last)
}

// SpillOver takes the cheapest target that is below its cap on requests in flight. caps is in the order of the
// targets, with 0 for none. Without caps, it spills only when a target refuses or fails.
func SpillOver(caps []int) Rival {
	name := "spill-over"
	if caps != nil {
		name = "spill-over, tuned"
	}
	return Rival{name, "the textbook rule", func(fleet sim.Fleet) sim.Policy { return &spillOver{newCooling(fleet), caps} }}
}

type spillOver struct {
	cooling
	caps []int
}

func (s *spillOver) Pick(a *sim.Attempt) int {
	hasRoom := func(target int) bool {
		return s.caps == nil || s.caps[target] == 0 || s.inFlight[target] < s.caps[target]
	}
	return s.send(least(preferring(s.available(a), hasRoom), s.listPrice))
}
