package fleet

import (
	"cmp"
	"fmt"
	"time"

	"tradewind/internal/placement"
)

const (
	// failingAfter forgives a missed probe. Envoy ejects a dead replica long before.
	failingAfter = 3 * time.Second
	// quietPeriod outlasts the time that every xds and Envoy takes to drop a replica, and the lag of its gauges.
	quietPeriod = 3 * time.Second
)

// watch is what a term has seen of a replica lately.
type watch struct {
	judged, healthy bool
	// contested says that another replica has its address.
	contested bool
	// Each of these is when it became so, or zero.
	unhealthy, idle, stalled time.Time
}

func (p pass) watchOn(s *shard, r *replica) *watch {
	key := s.keyOf(r.Name)
	if p.watches[key] == nil {
		p.watches[key] = &watch{}
	}
	return p.watches[key]
}

// keep returns how long something has held, which is negative if it does not.
func keep(since *time.Time, holds bool, now time.Time) time.Duration {
	if !holds {
		*since = time.Time{}
		return -1
	} else if since.IsZero() {
		*since = now
	}
	return now.Sub(*since)
}

// judge moves a replica on by what its instance shows, which is nil if it has none.
func (p pass) judge(s *shard, r *replica, i *instance, unreachable bool, applyErr error) {
	absent := i == nil
	if absent {
		i = &instance{waiting: cmp.Or(s.Problem, absence[s.Driver.Name()])}
	}
	if i.address != "" && !r.in(Stopping) {
		r.Address = i.address
	}
	w, limits := p.watchOn(s, r), s.Driver
	w.healthy = i.healthy && i.usable()
	unhealthy := keep(&w.unhealthy, !i.healthy && !r.in(Starting), p.now)
	idle := keep(&w.idle, r.in(Draining) && i.idle && !p.serves(r.Address), p.now)
	stalled := keep(&w.stalled, r.in(Starting) && (applyErr != nil && absent || r.Replacing && (absent || i.unplaceable)), p.now)
	// A start may have been held up while nobody had the lease, so it gets its full time under this one.
	if r.in(Starting) && r.Address == "" && !w.judged {
		r.Since = p.now
	}
	w.judged = true
	age := p.now.Sub(r.Since)

	switch {
	case r.in(Stopping):
		r.Problem = cmp.Or(s.Problem, i.stopFailure)
	case i.failure != "":
		p.fail(s, r, Stopping, i.failure)
	case i.withdrawn && !r.in(Draining):
		r.enter(Draining, p.now, "its address was removed")
	case r.in(Starting) && age >= limits.ReadyTimeout && (!i.healthy || w.contested):
		p.fail(s, r, Stopping, fmt.Sprintf("it was not ready in %v: %s", limits.ReadyTimeout, cmp.Or(i.waiting, r.Problem)))
	case r.in(Starting) && !i.healthy && (unreachable || stalled >= limits.LostAfter || absent && isRefusal(applyErr)):
		p.fail(s, r, Stopping, cmp.Or(s.Problem, i.waiting))
	case r.in(Starting) && !i.healthy:
		r.Problem = i.waiting
	case r.in(Ready) && unhealthy >= min(failingAfter, limits.LostAfter/2):
		r.enter(Failing, p.now, i.waiting)
	case r.in(Failing) && unhealthy >= limits.LostAfter:
		p.fail(s, r, Lost, i.waiting)
	case r.in(Draining) && (idle >= quietPeriod || unhealthy >= limits.LostAfter && !i.busy):
		r.enter(Stopping, p.now, "it has drained")
	case r.in(Draining) && age >= limits.DrainTimeout:
		r.enter(Stopping, p.now, fmt.Sprintf("it was given %v to drain", limits.DrainTimeout))
	}
}

var absence = map[string]string{
	"manual":     "no healthy address is registered for it",
	"kubernetes": "it has no pod",
}

func (p pass) fail(s *shard, r *replica, next Phase, reason string) {
	if !r.in(Draining, Lost) {
		s.Ban.strike(p.now, reason)
	}
	r.enter(next, p.now, reason)
}

// promote puts healthy replicas into service. An address that two replicas claim could lead to the wrong model or
// the wrong region, so it is not taken up.
func (p pass) promote() {
	shards, claims := p.state.shards(), map[string]int{}
	for _, s := range shards {
		for r := range s.each(Starting, Ready, Failing, Lost, Draining) {
			claims[r.Address]++
		}
	}
	for _, s := range shards {
		for r := range s.each(Starting, Failing, Lost) {
			w := p.watchOn(s, r)
			switch w.contested = r.Address != "" && claims[r.Address] > 1; {
			case w.contested && !r.in(Starting):
				p.fail(s, r, Stopping, "its address has gone to another replica")
			case !w.healthy:
			case w.contested:
				r.Problem = "another replica has the address " + r.Address
			case r.in(Starting) && !r.Replacing && !p.allowed(s):
				r.enter(Draining, p.now, "its deployment may not run in this pool")
			default:
				if r.in(Lost) {
					p.plannedFor = nil
				}
				r.enter(Ready, p.now, "")
			}
		}
	}
}

// allowed reports whether the config lets a shard have a replica at all.
func (p pass) allowed(s *shard) bool {
	return p.current(s) && fits(p.config.Deployments[s.Deployment].Deployment, p.config.Pools[s.Pool].Pool) == nil
}

func fits(d placement.Deployment, pool placement.Pool) error {
	d.Replicas, d.Spread = max(d.Replicas, 1), 0
	alone := placement.Problem{Pools: []placement.Pool{pool}, Deployments: []placement.Deployment{d}}
	return placement.Check(alone, placement.Counts{d.Name: {pool.Name: 1}})
}
