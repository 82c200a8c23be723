package fleet

import (
	"cmp"
	"slices"
)

// steer takes the next steps towards the plan. A replica leaves service only once its deployment can spare it.
func (p pass) steer() {
	p.bringInSpares()
	for _, d := range inOrder(p.state) {
		p.shed(d)
	}
	room := p.measureRoom()
	shards := slices.DeleteFunc(p.state.shards(), func(s *shard) bool { return s.count(placed...) >= s.Planned })
	slices.SortStableFunc(shards, func(a, b *shard) int {
		return cmp.Compare(p.config.Deployments[b.Deployment].Priority, p.config.Deployments[a.Deployment].Priority)
	})
	blocked := slices.DeleteFunc(shards, func(s *shard) bool { return p.fill(s, room) })
	p.makeRoom(blocked, room)
}

// fill reports whether the shard now has all its planned replicas.
func (p pass) fill(s *shard, room *room) bool {
	missing := s.Planned - s.count(placed...)
	for r := range s.each(Draining) {
		if missing > 0 && p.watchOn(s, r).healthy {
			r.enter(Ready, p.now, "")
			missing--
		}
	}
	for ; missing > 0 && room.lacking(s) == nil; missing-- {
		room.take(s, p.add(s, ""))
	}
	return missing == 0
}

// shed lets go of what the plan has no place for.
func (p pass) shed(d deployment) {
	ready, planned := d.count(Ready), d.planned()
	shards := inOrder(d.Shards)
	// What the config forbids goes before what is merely dearer.
	for _, forbidden := range []bool{true, false} {
		for _, s := range shards {
			surplus := s.count(placed...) - s.Planned
			if surplus <= 0 || p.allowed(s) == forbidden {
				continue
			}
			for _, phase := range []Phase{Starting, Failing, Ready} {
				for r := range s.each(phase) {
					if surplus == 0 || phase == Ready && ready <= planned {
						break
					} else if phase == Starting && p.watchOn(s, r).healthy && r.Problem == "" {
						continue // It is about to serve.
					}
					if surplus--; phase == Ready {
						ready--
					}
					p.dismiss(r, "the plan has no place for it")
				}
			}
		}
	}
	// When no replica answers, the fault may be this xds's own network. Then the lost ones are kept for a while.
	for _, s := range shards {
		o := p.outposts[s.place()]
		for r := range s.each(Lost) {
			if o != nil && o.err == nil && (ready > 0 || !p.current(s) || p.now.Sub(r.Since) >= s.Driver.ReadyTimeout) {
				p.dismiss(r, r.Reason)
			}
		}
	}
}

// dismiss drains a replica that may have requests.
func (p pass) dismiss(r *replica, reason string) {
	if r.in(Ready, Failing) {
		r.enter(Draining, p.now, reason)
	} else {
		r.enter(Stopping, p.now, reason)
	}
}

// bringInSpares uses the manual pools' idle addresses while a deployment waits for what was planned elsewhere.
func (p pass) bringInSpares() {
	short := map[string]int{}
	for name, d := range p.state {
		for _, s := range d.Shards {
			short[name] += min(s.Planned, s.count(placed...)) - s.count(Ready)
			for r := range s.each(Starting) {
				if p.watchOn(s, r).healthy || p.now.Sub(r.Since) < min(steadyPace, s.Driver.LostAfter) {
					short[name]--
				}
			}
		}
	}
	for _, pool := range p.problem.Pools {
		o := p.outposts[siteOf(p.config.Pools[pool.Name]).place()]
		for name, spares := range o.spares {
			for ; short[name] > 0 && len(spares) > 0 && p.allowed(&shard{site: o.site, Deployment: name}); short[name]-- {
				if s := p.shardFor(name, pool.Name); p.current(s) {
					p.adopt(s, spares[0])
				}
				spares = spares[1:]
			}
			o.spares[name] = spares
		}
	}
}
