package sim

import (
	"cmp"
	"math/rand/v2"
	"time"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
)

// rivalFirstTokenTimeout applies unless the model sets one. It is the shortest that a Router learns.
const rivalFirstTokenTimeout = 10 * time.Second

// Fleet is what a rival policy is told.
type Fleet struct {
	Model *routing.Model
	// Targets always shows the present prices.
	Targets []*routing.Target
	// Gateways has the region of each replica.
	Gateways []string
	Now      func() time.Duration
	Random   *rand.Rand
}

// Policy picks in place of the routers. One serves every replica, so what it shares is never out of date.
// It gets the same number of attempts, and a first-token timeout on all but the last.
type Policy interface {
	// Pick returns an index of Fleet.Targets, or a negative number to refuse the request.
	Pick(a *Attempt) int
	FirstToken(a *Attempt)
	// End is called once for each attempt that was sent. A timeout is llm.Broken.
	End(a *Attempt, class llm.Class)
}

// rival fits a Policy to the simulation.
type rival struct {
	*run
	policy Policy
}

func (r rival) start(f *flight) {
	switch target := r.policy.Pick(&f.Attempt); {
	case target < 0:
		f.finish(false)
	case f.Request.Plain || r.isLast(f):
		f.send(target, 0)
	default:
		f.send(target, cmp.Or(r.fleet.Model.Timeouts.FirstToken, rivalFirstTokenTimeout))
	}
}

func (r rival) isLast(f *flight) bool {
	return len(f.Tried)+1 >= min(r.record.Attempts, len(r.fleet.Targets))
}

func (r rival) failed(f *flight, class llm.Class) bool {
	r.policy.End(&f.Attempt, class)
	return !r.isLast(f)
}

func (r rival) firstToken(f *flight)      { r.policy.FirstToken(&f.Attempt) }
func (r rival) succeeded(f *flight)       { r.policy.End(&f.Attempt, llm.Success) }
func (rival) hasAlternative(*flight) bool { return true }
func (rival) reprice(*routing.Record)     {}
