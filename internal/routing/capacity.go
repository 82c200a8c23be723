package routing

import (
	"math"
	"time"
)

const (
	// shownMemory is how long a load that was served promptly counts as proof of room.
	shownMemory = 10 * time.Second

	// After a rejection the limit rises as the fourth power of time: gently near where it was, so that few attempts
	// are wasted, and then so fast that a wrong guess does no lasting harm.
	rejectionDoubling = 6 * time.Second
	rejectionPress    = 0.1
	rejectionMemory   = 15 * time.Second

	// lateToStrain answers in a row, each later than usual, show strain if they came at a high load.
	lateToStrain = 5
	highLoad     = 0.75
	strainCut    = 0.85
	// strainMemory is how long a limit that no request has met is kept.
	strainMemory = 30 * time.Second

	usualSamples = 10
	usualMemory  = time.Minute
)

// capacity learns how many requests a target can take at once. There is no limit until it shows strain.
type capacity struct {
	version version

	// shown is the highest load that was lately answered promptly.
	shown   int
	shownAt time.Time

	// rejectedAbove is the load past which the target said 429 or 503, as of rejectedAt. Zero is none.
	rejectedAbove float64
	rejectedAt    time.Time

	// slowAbove is the load past which its answers came late. Zero is none.
	slowAbove         float64
	slowAt, neared    time.Time
	late              int
	lateSince, lateAt time.Time

	// usual holds the time that a unit of work takes, for first tokens and for plain replies.
	usual [2]usualTime
}

type usualTime struct {
	perWork float64
	samples int
	updated time.Time
}

func (c *capacity) limit(now time.Time) float64 {
	if c.isSlow(now) {
		return min(c.rejectionLimit(now), c.slowAbove)
	}
	return c.rejectionLimit(now)
}

func (c *capacity) rejectionLimit(now time.Time) float64 {
	if !c.isRejecting(now) {
		return math.Inf(1)
	}
	doublings := float64(max(now.Sub(c.rejectedAt), 0)) / float64(rejectionDoubling)
	return c.rejectedAbove * (1 + doublings*doublings*doublings*doublings)
}

// press raises a limit that came from rejections, for an answer that was given while requests waited for the target.
// A seat left idle then costs a request its answer, which is worse than a wasted attempt.
func (c *capacity) press(now time.Time) {
	if c.isRejecting(now) {
		c.rejectedAbove += rejectionPress
	}
}

func (c *capacity) isRejecting(now time.Time) bool {
	return c.rejectedAbove > 0 && now.Sub(c.rejectedAt) < rejectionMemory
}

func (c *capacity) isSlow(now time.Time) bool {
	return c.slowAbove > 0 && now.Sub(c.neared) < strainMemory
}

// strained reports whether the target has just shown that it has too much to do.
func (c *capacity) strained(now time.Time) bool {
	const lately = 5 * time.Second
	return c.late >= 2 && now.Sub(c.lateAt) < lately || c.rejectedAbove > 0 && now.Sub(c.rejectedAt) < lately
}

// rejected reports whether load, which counts the rejected request, explains the rejection. One that came at a
// load that the target has just served is about something else, unless they come often: the count is not exact.
func (c *capacity) rejected(load int, often bool, wait time.Duration, now time.Time) bool {
	proven, limited := 0.0, c.isRejecting(now)
	if now.Sub(c.shownAt) < shownMemory {
		proven = float64(c.shown)
	}
	if often || limited {
		proven *= highLoad
	}
	if float64(load) <= max(proven, 1) {
		return false
	}
	held := float64(load - 1)
	if limited {
		// Requests that were about to be rejected as well may have been counted in load.
		held = min(held, max(math.Floor(c.limit(now))-1, 1))
	}
	c.rejectedAbove, c.rejectedAt = held, now.Add(wait)
	c.version.advance(now)
	return true
}

// answer is a first token or a plain reply.
type answer struct {
	plain bool
	// load counts the requests in flight when it was sent, itself included.
	load    int
	started time.Time
	// work is its size, in a unit for which its time is about constant.
	work float64
	// slack is a delay that is too small to matter.
	slack time.Duration
}

// answered reports whether the answer was late for this target.
func (c *capacity) answered(a answer, now time.Time) (late bool) {
	usual := &c.usual[0]
	if a.plain {
		usual = &c.usual[1]
	}
	took := now.Sub(a.started).Seconds()
	expected := usual.perWork * a.work
	delay, margin := took-expected, max(a.slack.Seconds(), expected)
	late = usual.samples > 0 && delay > margin

	switch {
	case !late:
		c.promptly(a.load, delay < margin/2, now)
		if !c.isSlow(now) {
			usual.blend(took/a.work, now)
		}
	case a.load <= max(int(highLoad*float64(c.shown)), 1), a.load <= c.shown && delay > 2*margin:
		// A queue makes answers later by degrees as the load passes what was shown. This was late without one, so
		// the target or the work has changed, and holding requests back won't help.
		usual.perWork += 0.75 * (took/a.work - usual.perWork)
		c.late, c.slowAbove = 0, 0
	case !a.started.Before(c.slowAt):
		c.lateInACrowd(a.slack/2, now)
	}
	return late
}

func (c *capacity) promptly(load int, withEase bool, now time.Time) {
	c.late = 0
	if load >= c.shown || now.Sub(c.shownAt) > shownMemory {
		c.shown, c.shownAt = load, now
	}
	if c.isSlow(now) && float64(load+1) > highLoad*c.slowAbove {
		c.neared = now
		if withEase {
			c.slowAbove += max(0.05, 1/c.slowAbove)
		}
	}
}

func (c *capacity) lateInACrowd(lasting time.Duration, now time.Time) {
	if c.late == 0 {
		c.lateSince = now
	}
	// One stall, here or on the way, makes everything in flight late at once. Strain goes on.
	if c.late, c.lateAt = c.late+1, now; c.late < lateToStrain || now.Sub(c.lateSince) < lasting {
		return
	}
	if !c.isSlow(now) {
		c.slowAbove = float64(c.shown)
	}
	c.slowAbove, c.slowAt, c.neared, c.late = max(strainCut*c.slowAbove, 1), now, now, 0
	c.version.advance(now)
}

// blend rises with time and not with each sample, or a growing queue would soon pass for usual.
func (u *usualTime) blend(perWork float64, now time.Time) {
	pull := min(float64(now.Sub(u.updated))/float64(usualMemory), 0.2)
	if perWork < u.perWork {
		pull = max(pull, 0.02)
	}
	if u.samples < usualSamples {
		u.samples++
		pull = 1 / float64(u.samples)
	}
	u.perWork, u.updated = u.perWork+pull*(perWork-u.perWork), now
}
