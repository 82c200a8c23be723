package canary

import (
	"cmp"
	"fmt"
	"time"

	"tradewind/internal/routing"
)

const (
	// allowedMisses is what a P95 allows.
	allowedMisses = 0.05

	// A step is looked at all the time, and each look is a chance for noise to pass for harm. So the looks before its
	// end ask for more standard errors than the one at its end.
	earlyDoubt = 4.0
	finalDoubt = 3.0
	// gainDoubt is lower, since it decides only whether a dearer policy may go on.
	gainDoubt = 2.0

	// Under enough traffic any difference is beyond noise. Smaller ones than these are not worth a rollback.
	slowerMargin = 1.10
	dearerMargin = 1.02
)

var waitNames = [numWaits]string{firstToken: "first token", plainReply: "plain replies"}

// limits is the SLO by kind of wait. Zero sets none.
type limits [numWaits]time.Duration

// judge takes a running canary on to its next step or to its verdict, if the step's tally allows.
func (c *Canary) judge(t *tally, slo routing.SLO, now time.Time) (changed bool) {
	enough, timeIsUp := c.lacks(t) == "", c.timeLeft(now) <= 0
	var harm string
	if enough {
		harm = t.harm(limits{firstToken: slo.FirstToken, plainReply: slo.Total}, timeIsUp)
	} else {
		harm = c.overrun(t)
	}
	switch {
	case harm != "":
		c.stop(RolledBack, harm, now)
	case !enough || !timeIsUp:
		return false
	case c.Step+1 < len(c.Steps):
		c.Step, c.Since = c.Step+1, now.UTC()
		return true
	default:
		c.stop(Completed, "no step showed it to be worse on errors, P95 or cost", now)
	}
	c.Figures = t.comparison()
	return true
}

func (c *Canary) timeLeft(now time.Time) time.Duration { return c.StepTime() - now.Sub(c.Since) }

// lacks says what a step needs before it can be judged, if anything.
func (c *Canary) lacks(t *tally) string {
	switch old, canary := t.estimates(errorRate); {
	case min(old.count, canary.count) < float64(c.MinRequests):
		return fmt.Sprintf("%d requests in each arm", c.MinRequests)
	case min(old.spread, canary.spread) < minSpread:
		return "requests from more sessions"
	}
	return ""
}

// overrun finds a canary that one busy key has handed most of the old policy's traffic. It could never be judged.
func (c *Canary) overrun(t *tally) string {
	old, canary := t.estimates(errorRate)
	all := old.count + canary.count
	if due := all * (1 - c.trial().Share); due < float64(c.MinRequests) || old.count >= due/2 {
		return ""
	}
	return fmt.Sprintf("it got %.0f%% of the requests in place of %g%%, because too many share one session, cache key or first message",
		100*canary.count/all, c.Steps[c.Step])
}

// harm says how the new arm is worse beyond noise, if it is.
func (t *tally) harm(slo limits, final bool) string {
	doubt := earlyDoubt
	if final {
		doubt = finalDoubt
	}
	return cmp.Or(t.moreErrors(doubt), t.slower(firstToken, slo, doubt), t.slower(plainReply, slo, doubt), t.dearer(slo, doubt, final))
}

func errorRate(g *group) (amount, count float64) { return float64(g.Errors), float64(g.Requests) }

func (t *tally) moreErrors(doubt float64) string {
	old, canary := t.estimates(errorRate)
	if !canary.exceeds(old, doubt) {
		return ""
	}
	return fmt.Sprintf("%.2f%% of its requests failed, against %.2f%%", 100*canary.mean, 100*old.mean)
}

// slower tests a P95 by the share of waits that are above a bar, whose noise can be measured like any other ratio's.
func (t *tally) slower(kind wait, slo limits, doubt float64) string {
	oldP95, newP95 := t[OldArm].sum().Waits[kind].p95(), t[NewArm].sum().Waits[kind].p95()
	bar := max(slo[kind], time.Duration(slowerMargin*float64(oldP95)))
	old, canary := t.estimates(func(g *group) (float64, float64) { return g.Waits[kind].above(bar), g.Waits[kind].count() })
	if slo[kind] == 0 || !canary.exceedsShare(allowedMisses, doubt) || !canary.exceeds(old, doubt) {
		return ""
	}
	return fmt.Sprintf("its P95 for %s was %s, against %s, and misses the SLO of %s",
		waitNames[kind], newP95.Round(time.Millisecond), oldP95.Round(time.Millisecond), slo[kind])
}

func (t *tally) dearer(slo limits, doubt float64, final bool) string {
	old, canary := t.estimates(func(g *group) (float64, float64) { return g.Cost, float64(g.Requests) })
	if canary.mean <= dearerMargin*old.mean || !canary.exceeds(old, doubt) {
		return ""
	}
	for kind := range numWaits {
		// A gain takes longer to show than a price does, so it gets the whole step.
		oldMisses, newMisses := t.estimates(slo.missRate(kind))
		if oldMisses.mean > allowedMisses && (!final || oldMisses.exceeds(newMisses, gainDoubt)) {
			return ""
		}
	}
	return fmt.Sprintf("it cost %s per 1,000 requests, against %s, with no gain in holding the SLO",
		Dollars(1000*canary.mean), Dollars(1000*old.mean))
}

// missRate counts a failed request as a miss. Failures are not counted by kind, so each kind takes its part of them.
func (slo limits) missRate(kind wait) measure {
	return func(g *group) (misses, count float64) {
		answered := g.Waits[kind].count()
		if slo[kind] > 0 {
			misses = g.Waits[kind].above(slo[kind])
		}
		failed := float64(g.Errors) * answered / max(float64(g.Requests-g.Errors), 1)
		return misses + failed, answered + failed
	}
}

// Dollars shows an amount, with more digits for a small one.
func Dollars(amount float64) string {
	if amount >= 1 {
		return fmt.Sprintf("$%.2f", amount)
	}
	return fmt.Sprintf("$%.4f", amount)
}
