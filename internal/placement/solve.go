package placement

import (
	"fmt"
	"slices"
)

// groupSize is the most deployments that are searched together. More are taken a group at a time, which
// keeps the time linear in their number.
const groupSize = 24

// effort bounds a search: its work at each level, and the pools, on spot and off it, that it tries for each deployment.
type effort struct{ work, pools int }

// wholeEffort is for a group that is the whole problem, and partEffort for one of many.
var wholeEffort, partEffort = effort{30_000_000, unlimited}, effort{600_000, 24}

// Solve places as many replicas as it can, by priority; then spreads them; then minimises their cost. What can't
// be placed is in the plan's Shortfalls. An error means that Check refused the answer, which must not be acted on.
func Solve(p Problem) (Plan, error) {
	l := newLedger(&p)
	// The search is bounded, so starting again from its answer may find more. Doing so here, until nothing
	// changes, is what makes the next plan leave this one alone. Whatever is gained is a gain over Current too.
	replicas := p.Current
	for changed := true; changed; replicas = l.counts() {
		changed = l.replan(replicas)
	}
	if err := Check(p, replicas); err != nil {
		return Plan{}, fmt.Errorf("the planner made a plan that breaks a limit: %w", err)
	}
	plan := Plan{Replicas: replicas}
	for _, d := range l.deployments {
		plan.HourlyPrice += d.price
	}
	plan.Shortfalls = l.explainShortfalls()
	return plan, nil
}

// replan books what runs, as far as the limits allow, and improves on it. It reports whether the result differs.
func (l *ledger) replan(running Counts) (changed bool) {
	l.lift(l.deployments)
	for _, d := range l.deployments {
		inPool := running[d.Name]
		for i := range d.options {
			o := &d.options[i]
			if o.running = inPool[o.pool.Name]; o.running > 0 {
				l.addUpTo(d, o, o.running)
			}
		}
	}
	if len(l.deployments) <= groupSize {
		l.improve(l.deployments, wholeEffort, everyLevel...)
	} else {
		l.improveInGroups()
	}
	return slices.ContainsFunc(l.deployments, func(d *deployment) bool {
		return slices.ContainsFunc(d.options, func(o option) bool { return o.placed != o.running })
	})
}

func (l *ledger) counts() Counts {
	counts := Counts{}
	for _, b := range bookingsOf(l.deployments) {
		counts.Set(b.deployment.Name, b.option.pool.Name, b.replicas)
	}
	return counts
}
