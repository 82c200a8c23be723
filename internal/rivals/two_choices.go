package rivals

import (
	"math"
	"time"

	"tradewind/internal/llm"
	"tradewind/internal/sim"
)

const (
	peakDecay   = 10 * time.Second
	peakInitial = 30 * time.Millisecond
	// peakPenalty is recorded for a 429 or a 5xx, so that failing quickly attracts no traffic.
	peakPenalty = 5 * time.Second

	twoChoicesAlpha = 0.3
)

// peakEWMA draws two distinct targets, and takes the one with the lower latency × (pending + 1).
type peakEWMA struct {
	base
	byFirstToken bool
	peaks        [][]peak
}

type peak struct {
	seconds float64
	updated time.Duration
}

func (p *peak) note(sample, now time.Duration) float64 {
	kept := math.Exp(-float64(now-p.updated) / float64(peakDecay))
	p.seconds, p.updated = max(sample.Seconds(), p.seconds*kept+sample.Seconds()*(1-kept)), now
	return p.seconds
}

func peakEWMAOf(firstToken bool) func(sim.Fleet) sim.Policy {
	return func(fleet sim.Fleet) sim.Policy {
		return &peakEWMA{newBase(fleet), firstToken, perGateway(fleet, peak{seconds: peakInitial.Seconds()})}
	}
}

func (p *peakEWMA) Pick(a *sim.Attempt) int {
	available := p.available(a)
	p.Random.Shuffle(len(available), func(i, j int) { available[i], available[j] = available[j], available[i] })
	return p.send(least(available[:min(len(available), 2)], func(target int) float64 {
		return p.peaks[a.Gateway][target].note(0, p.Now()) * float64(p.inFlight[target]+1)
	}))
}

func (p *peakEWMA) FirstToken(a *sim.Attempt) {
	if p.byFirstToken {
		p.peaks[a.Gateway][a.Target].note(a.FirstToken, p.Now())
	}
}

func (p *peakEWMA) End(a *sim.Attempt, class llm.Class) {
	p.base.End(a, class)
	switch took, peak := p.Now()-a.Sent, &p.peaks[a.Gateway][a.Target]; {
	case class != llm.Success:
		peak.note(max(took, peakPenalty), p.Now())
	case !p.byFirstToken || a.Request.Plain:
		peak.note(took, p.Now())
	}
}

// twoChoices draws two targets with replacement, and takes the higher health / (1 + latency × (1 + 0.1 × pending)).
// Eviction is off, as it is by default. A stream's latency is its time to the first token.
type twoChoices struct {
	base
	health, latency [][]float64
}

func newTwoChoices(fleet sim.Fleet) sim.Policy {
	return &twoChoices{newBase(fleet), perGateway(fleet, 1.0), perGateway(fleet, 0.0)}
}

func (t *twoChoices) Pick(a *sim.Attempt) int {
	available := t.available(a)
	return t.send(least([]int{t.anyOf(available), t.anyOf(available)}, func(target int) float64 {
		return -t.health[a.Gateway][target] / (1 + t.latency[a.Gateway][target]*(1+0.1*float64(t.inFlight[target])))
	}))
}

func (t *twoChoices) FirstToken(a *sim.Attempt) { t.answered(a) }

func (t *twoChoices) End(a *sim.Attempt, class llm.Class) {
	t.base.End(a, class)
	if class != llm.Success {
		smooth(&t.health[a.Gateway][a.Target], 0)
	} else if a.Request.Plain {
		t.answered(a)
	}
}

func (t *twoChoices) answered(a *sim.Attempt) {
	smooth(&t.health[a.Gateway][a.Target], 1)
	smooth(&t.latency[a.Gateway][a.Target], (t.Now() - a.Sent).Seconds())
}

func smooth(mean *float64, sample float64) {
	if *mean == 0 {
		*mean = sample
	}
	*mean += twoChoicesAlpha * (sample - *mean)
}
