package routing

import (
	"math"
	"time"

	"tradewind/internal/llm"
)

const (
	failuresToOpen = 3
	cutsToOpen     = 5
	firstOpenWait  = 2 * time.Second
	longestOpen    = time.Minute
	// A recovering target starts with recoveryShare of its traffic, which doubles every recoveryDoubling.
	recoveryShare    = 0.05
	recoveryDoubling = 5 * time.Second
	// relapseMemory is how long a target must stay sound before its next wait is a short one again.
	relapseMemory = 2 * time.Minute
)

// version orders the changes that replicas make to shared state. It follows the clock but never goes back,
// so a change made after hearing of another wins even when the clocks disagree.
type version int64

func (v *version) advance(now time.Time) { *v = max(*v+1, version(now.UnixMicro())) }

// breaker takes a broken target out of service, and lets it back in by degrees.
type breaker struct {
	version version
	opened  time.Time
	// reopens is when recovery starts. It is zero for a target that never broke.
	reopens  time.Time
	relapses int
	// proven says that the target has answered since it broke.
	proven bool
	// failures counts attempts in a row without an answer, and cuts counts streams in a row that broke.
	failures, cuts int
}

// share is the part of its usual traffic that the target should get.
func (b *breaker) share(now time.Time) float64 {
	const fullyRecovered = 5 * recoveryDoubling
	switch since := now.Sub(b.reopens); {
	case b.reopens.IsZero() || since >= fullyRecovered:
		return 1
	case since < 0:
		return 0
	default:
		return min(1, recoveryShare*math.Exp2(float64(since)/float64(recoveryDoubling)))
	}
}

// onTrial reports whether the target has yet to show that it is back.
func (b *breaker) onTrial() bool { return !b.reopens.IsZero() && !b.proven }

func (b *breaker) fail(o *Outcome, now time.Time) {
	if o.Started.Before(b.reopens) {
		return
	}
	if o.Class == llm.Cut {
		b.cuts++
	} else {
		b.failures++
	}
	if b.onTrial() || b.failures >= failuresToOpen || b.cuts >= cutsToOpen {
		b.open(now)
	}
}

func (b *breaker) open(now time.Time) {
	if b.onTrial() || !b.reopens.IsZero() && now.Sub(b.reopens) < relapseMemory {
		b.relapses++
	} else {
		b.relapses = 0
	}
	wait := min(firstOpenWait<<min(b.relapses, 8), longestOpen)
	b.opened, b.reopens, b.proven, b.failures, b.cuts = now, now.Add(wait), false, 0, 0
	b.version.advance(now)
}

func (b *breaker) succeed(started, now time.Time) {
	b.failures = 0
	if b.onTrial() && !started.Before(b.opened) {
		// Recovery is timed from the first answer, which may come early from a last-resort attempt.
		b.reopens, b.proven = now, true
		b.version.advance(now)
	}
}
