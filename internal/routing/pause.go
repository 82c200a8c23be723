package routing

import (
	"time"

	"tradewind/internal/llm"
)

// A target has one pause for each endpoint, and one for the whole of it.
const (
	wholeTarget = llm.NumEndpoints
	numPauses   = wholeTarget + 1
)

// defaultPauses apply when the backend names no wait.
var defaultPauses = [llm.NumClasses]time.Duration{
	llm.Busy:          500 * time.Millisecond,
	llm.Throttled:     time.Second,
	llm.NotFound:      30 * time.Second,
	llm.Misconfigured: time.Minute,
	llm.NoMoney:       5 * time.Minute,
}

// pause keeps traffic from a target that is alive but said no.
type pause struct {
	version      version
	began, until time.Time
	cause        llm.Class
	// asked says that the backend named the wait, so that trying sooner would only use up quota.
	asked bool
}

func (p *pause) active(now time.Time) bool { return now.Before(p.until) }

func (p *pause) start(cause llm.Class, wait time.Duration, now time.Time) {
	asked := wait > 0
	if !asked {
		wait = defaultPauses[cause]
	}
	if until := now.Add(wait); until.After(p.until) {
		p.began, p.until, p.cause, p.asked = now, until, cause, asked
		p.version.advance(now)
	}
}

// lift ends the pause if an attempt sent during it was answered.
func (p *pause) lift(started, now time.Time) {
	if p.active(now) && !started.Before(p.began) {
		p.until = now
		p.version.advance(now)
	}
}
