package rivals

import (
	"time"

	"tradewind/internal/llm"
	"tradewind/internal/sim"
)

const outageMemory = 30 * time.Second

// inverseSquare draws among the providers with no recent outage, in proportion to 1/price². What the rule leaves
// open is our choice: an outage is three failures in a row, a 429 rests a provider for a second, every stable
// provider counts as cheap, the price is input plus output, and fallbacks are tried cheapest first.
type inverseSquare struct {
	cooling
	stableFrom []time.Duration
}

func newInverseSquare(fleet sim.Fleet) sim.Policy {
	return &inverseSquare{newCooling(fleet), make([]time.Duration, len(fleet.Targets))}
}

func (s *inverseSquare) Pick(a *sim.Attempt) int {
	stable := preferring(s.available(a), func(target int) bool { return s.Now() >= s.stableFrom[target] })
	if len(a.Tried) > 0 {
		return s.send(least(stable, s.listPrice))
	}
	// The first of several exponential clocks to ring is drawn in proportion to its rate.
	return s.send(least(stable, func(target int) float64 {
		price := s.listPrice(target) + 1e-9
		return s.Random.ExpFloat64() * price * price
	}))
}

func (s *inverseSquare) End(a *sim.Attempt, class llm.Class) {
	if s.cooling.End(a, class); class == llm.Broken && s.failures[a.Target] >= failuresToCool {
		s.stableFrom[a.Target] = s.Now() + outageMemory
	}
}
