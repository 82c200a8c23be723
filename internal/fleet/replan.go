package fleet

import (
	"fmt"
	"reflect"
	"slices"

	"tradewind/internal/placement"
)

// conditions are all that makes a plan stale. What runs is not among them, since it follows the plan.
type conditions struct {
	edition int
	lost    map[string]bool
	caps    placement.Counts
	// jammed holds the GPUs, by pool, of replicas that won't stop.
	jammed map[string]int
}

// replan reports whether the state now has a plan for the config in force. It makes none before every pool has been
// read, or has failed to be.
func (p pass) replan() (planned bool, err error) {
	now := conditions{p.edition, map[string]bool{}, placement.Counts{}, map[string]int{}}
	unreachable := map[string]bool{}
	for name, pool := range p.config.Pools {
		o := p.outposts[siteOf(pool).place()]
		if o == nil || o.surveyed != p.edition && o.err == nil {
			return false, nil
		}
		if o.unreachable(p.now) {
			unreachable[name], now.lost[name] = true, true
		}
	}
	for _, s := range p.state.shards() {
		p.constrain(s, now)
	}
	// Replicas that still answer stay where they are, and none joins them.
	for pool := range unreachable {
		for name := range p.config.Deployments {
			switch s := p.state[name].Shards[pool]; {
			case now.lost[pool]:
			case s != nil && p.staysPut(s):
				now.caps.Set(name, pool, s.count(placed...))
			default:
				now.caps.Set(name, pool, 0)
			}
		}
	}
	if p.plannedFor != nil && reflect.DeepEqual(now, *p.plannedFor) {
		return p.planErr == nil, p.planErr
	}
	p.plannedFor, p.planErr = &now, p.solve(now)
	return p.planErr == nil, p.planErr
}

func (p pass) constrain(s *shard, c conditions) {
	for r := range s.each(Stopping) {
		if r.Problem != "" {
			c.jammed[s.Pool] += s.Footprint
		}
	}
	if !p.staysPut(s) {
		if len(s.Replicas) > 0 {
			c.caps.Set(s.Deployment, s.Pool, 0)
		}
		return
	}
	if s.count(placed...) > 0 {
		delete(c.lost, s.Pool)
	}
	if !p.current(s) {
		c.caps.Set(s.Deployment, s.Pool, s.count(placed...))
		return
	}
	p.refresh(s)
	if s.Ban.age(p.now, p.state[s.Deployment].Shortfall != nil); s.Ban.InForce {
		c.caps.Set(s.Deployment, s.Pool, s.count(placed...))
	}
}

func (p pass) solve(c conditions) error {
	problem := p.problem
	problem.Current, problem.Lost, problem.Caps, problem.Pools = p.state.counts(), c.lost, c.caps, slices.Clone(problem.Pools)
	for i := range problem.Pools {
		pool := &problem.Pools[i]
		pool.GPUs = max(pool.GPUs-c.jammed[pool.Name], 0)
	}
	// Solve returns no plan that placement.Check refuses.
	plan, err := placement.Solve(problem)
	if err != nil {
		return fmt.Errorf("the planner's answer was refused: %w", err)
	}
	for name, d := range p.state {
		for _, s := range d.Shards {
			s.Planned = 0
		}
		p.state[name] = deployment{Shards: d.Shards}
	}
	for name, pools := range plan.Replicas {
		for pool, replicas := range pools {
			p.shardFor(name, pool).Planned = replicas
		}
	}
	for _, short := range plan.Shortfalls {
		d := deployment{p.state[short.Deployment].Shards, &short}
		if d.Shards == nil {
			d.Shards = map[string]*shard{}
		}
		p.state[short.Deployment] = d
	}
	return nil
}
