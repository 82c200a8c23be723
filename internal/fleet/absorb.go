package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize/english"

	"tradewind/internal/events"
)

// absorb brings the state up to date with what a visit saw.
func (p pass) absorb(v *visit) {
	o := p.outposts[v.site.place()]
	p.noteReach(o, v)
	o.away, o.visited, o.pace, o.spares = false, p.now, idlePace, map[string][]*instance{}
	if len(v.shards) > 0 || len(v.seen) > 0 || v.err != nil || v.site.Driver.Name() == "manual" {
		o.pace = min(steadyPace, v.site.Driver.LostAfter/4)
	}
	for name := range v.shards {
		if v.seen[name] == nil {
			v.seen[name] = &sighting{}
		}
	}
	for name, seen := range v.seen {
		s := p.state[name].Shards[v.site.Pool]
		if p.current(&shard{site: v.site, Deployment: name}) {
			if s = p.shardFor(name, v.site.Pool); s.place() != v.site.place() && s.foundAt(v.site, seen) {
				p.refresh(s)
			}
		}
		if len(seen.strangers) > 0 {
			p.tell(events.Pool, true, fmt.Sprintf("Pool %s lists %s of another pool or fleet, such as %q; what it did not start is left alone.",
				v.site.Pool, english.Plural(len(seen.strangers), "replica", ""), seen.strangers[0]))
		}
		if s != nil && s.place() == v.site.place() {
			if p.absorbShard(s, o, v, seen) && v.err == nil {
				o.pace = min(o.pace, busyPace)
			}
		} else if s == nil && v.survey && seen.declared > 0 {
			p.tell(events.Pool, true, fmt.Sprintf("Pool %s runs %s of %q, which neither the config nor the saved plan has; stop them yourself.",
				v.site.Pool, english.Plural(seen.declared, "replica", ""), name))
		}
	}
	if v.edition != p.edition {
		o.pace = 0
	}
}

func (p pass) noteReach(o *outpost, v *visit) {
	if v.err != nil && o.err == nil {
		p.tell(events.Pool, true, fmt.Sprintf("Pool %s can't be reached: %v.", v.site.Pool, v.err))
	} else if v.err == nil && o.err != nil {
		p.tell(events.Pool, false, fmt.Sprintf("Pool %s can be reached again.", v.site.Pool))
	}
	keep(&o.failingSince, v.err != nil, p.now)
	if o.err = v.err; v.err == nil {
		o.surveyed = v.edition
	}
}

// absorbShard reports whether anything in the shard is on its way.
func (p pass) absorbShard(s *shard, o *outpost, v *visit, seen *sighting) (busy bool) {
	applyErr, applied := v.applyErrs[s.Deployment]
	if s.Problem = ""; cmp.Or(v.err, applyErr) != nil {
		s.Problem = lastLine(cmp.Or(v.err, applyErr).Error())
	}
	// The visit knew nothing of what has been decided since it left.
	asked := map[string]Phase{}
	if before := v.shards[s.Deployment]; before != nil {
		for _, r := range before.Replicas {
			asked[r.Name] = r.Phase
		}
	}
	manual, instances := s.Driver.Name() == "manual", map[string]*instance{}
	for _, i := range seen.instances {
		instances[i.id] = i
	}
	free := spares(s, seen, manual)

	s.Replicas = slices.DeleteFunc(s.Replicas, func(r replica) bool {
		gone := r.in(Stopping) && asked[r.Name] == Stopping && v.err == nil && applied && applyErr == nil && (manual || instances[r.Instance] == nil)
		if gone {
			delete(p.watches, s.keyOf(r.Name))
		}
		return gone
	})
	for n := range s.Replicas {
		r := &s.Replicas[n]
		if asked[r.Name] == "" {
			continue
		}
		if i := instances[r.Instance]; r.Instance != "" && !r.in(Stopping) && (i == nil || i.leaving && i.failure == "") {
			p.vacate(r)
		}
		if r.in(Starting) && r.Instance == "" && len(free) > 0 {
			r.Instance, free = free[0].id, free[1:]
		}
		p.judge(s, r, instances[r.Instance], o.unreachable(p.now), applyErr)
		busy = busy || !r.in(Ready) || !p.watchOn(s, r).unhealthy.IsZero()
	}

	if len(s.Replicas) < seen.declared && p.heldElsewhere(s, free) {
		return busy
	}
	for len(s.Replicas) < seen.declared && v.err == nil && applyErr == nil {
		var found *instance
		if len(free) > 0 {
			found, free = free[0], free[1:]
		}
		p.adopt(s, found)
		p.plannedFor = nil
	}
	if manual && len(free) > 0 {
		o.spares[s.Deployment] = free
		s.Ban.InForce = false // What is already up can't get stuck.
	}
	return busy
}

// heldElsewhere reports whether two pools show the same machines. Adopted twice, they would be stopped as one too many.
func (p pass) heldElsewhere(s *shard, instances []*instance) bool {
	for _, other := range p.state[s.Deployment].Shards {
		if other != s && slices.ContainsFunc(instances, func(i *instance) bool { return i.address != "" && other.holds(i) }) {
			return true
		}
	}
	return false
}

// spares are the instances that no replica stands for, the healthy ones first.
func spares(s *shard, seen *sighting, onlyHealthy bool) []*instance {
	taken := map[string]bool{}
	for _, r := range s.Replicas {
		taken[r.Instance] = true
	}
	var healthy, others []*instance
	for _, i := range seen.instances {
		switch {
		case taken[i.id] || !i.usable():
		case i.healthy:
			healthy = append(healthy, i)
		case !onlyHealthy:
			others = append(others, i)
		}
	}
	return append(healthy, others...)
}

// vacate is for a replica whose instance the pool took away, as in a rollout. The pool is expected to make another.
func (p pass) vacate(r *replica) {
	switch reason := r.Instance + " went away"; r.Phase {
	case Ready, Failing:
		r.enter(Starting, p.now, reason)
		r.Replacing = true
	case Lost, Draining:
		r.enter(Stopping, p.now, reason)
	}
	r.Instance, r.Address = "", ""
}

// adopt records a replica that the pool has and the state lacks. found is nil if the pool has yet to make it.
func (p pass) adopt(s *shard, found *instance) {
	r := p.add(s, "it was found running")
	if found == nil {
		return
	}
	r.Instance, r.Address, r.Term = found.id, found.address, ""
	if s.Driver.Command != nil {
		r.Name = found.id
	}
	p.watchOn(s, r).healthy = found.healthy
}

// add gives a new replica the lowest free number. Names that follow from the plan let a start that is made twice,
// after all state was lost, meet its own machine.
func (p pass) add(s *shard, reason string) *replica {
	prefix := namePrefix(p.config.Fleet, s.Deployment, s.Pool)
	r, taken := replica{Term: p.id}, map[string]bool{"": true}
	for _, other := range s.Replicas {
		taken[other.Name] = true
	}
	for n := 1; taken[r.Name]; n++ {
		r.Name = prefix + strconv.Itoa(n)
	}
	if r.enter(Starting, p.now, reason); s.Driver.Command != nil {
		r.Instance = r.Name
	}
	s.Replicas = append(s.Replicas, r)
	delete(p.watches, s.keyOf(r.Name))
	return &s.Replicas[len(s.Replicas)-1]
}
