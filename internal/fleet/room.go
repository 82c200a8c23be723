package fleet

import "slices"

// limit is a pool, a region's quota or, with neither name, the global quota.
type limit struct{ pool, region string }

// room keeps a move, during which the old and the new replica both run, within the pools and the quotas.
type room struct {
	// free has no entry for a quota that is not set.
	free map[limit]int
	// freeing holds the limits that a replica is on its way out of.
	freeing map[limit]bool
}

func (p pass) measureRoom() *room {
	r := &room{free: make(map[limit]int, len(p.problem.Pools)), freeing: map[limit]bool{}}
	for _, pool := range p.problem.Pools {
		r.free[limit{pool: pool.Name}] = pool.GPUs
	}
	for region, gpus := range p.problem.Quota.Regions {
		r.free[limit{region: region}] = gpus
	}
	if gpus := p.problem.Quota.GPUs; gpus != nil {
		r.free[limit{}] = *gpus
	}
	for _, d := range p.state {
		for _, s := range d.Shards {
			for held := range s.each(phases...) {
				r.take(s, held)
			}
		}
	}
	return r
}

func limitsOn(s *shard) []limit { return []limit{{pool: s.Pool}, {region: s.Region}, {}} }

func (l limit) takenBy(s *shard) int {
	if l.pool != "" {
		return s.Footprint
	}
	return s.GPUs
}

// take counts no quota for what is lost or won't stop, or a pool that went down could never be made up for.
func (r *room) take(s *shard, held *replica) {
	jammed := held.in(Stopping) && held.Problem != ""
	for _, l := range limitsOn(s) {
		if _, limited := r.free[l]; limited && (l.pool != "" || !held.in(Lost) && !jammed) {
			r.free[l] -= l.takenBy(s)
			r.freeing[l] = r.freeing[l] || held.in(Draining, Stopping) && !jammed
		}
	}
}

// lacking is the limit that keeps one more replica out of the shard, if any does.
func (r *room) lacking(s *shard) *limit {
	for _, l := range limitsOn(s) {
		if free, limited := r.free[l]; limited && free < l.takenBy(s) {
			return &l
		}
	}
	return nil
}

// makeRoom breaks a deadlock, in which each new replica waits for the GPUs of an old one that waits for it. It
// takes one old replica at a time out of service ahead of its replacement.
func (p pass) makeRoom(blocked []*shard, room *room) {
	if len(blocked) == 0 {
		return
	}
	progressing, holders := map[string]bool{}, map[limit][]*shard{}
	for _, s := range blocked {
		progressing[s.Deployment] = progressing[s.Deployment] || room.freeing[*room.lacking(s)]
	}
	for _, s := range p.state.shards() {
		progressing[s.Deployment] = progressing[s.Deployment] || s.count(Starting) > 0
		if s.count(Lost) > 0 || s.count(Ready) > s.Planned {
			for _, l := range limitsOn(s) {
				holders[l] = append(holders[l], s)
			}
		}
	}
	for _, waiting := range blocked {
		l := *room.lacking(waiting)
		if room.freeing[l] {
			continue
		}
		// A lower price is not worth a deployment's last replica.
		urgent := p.state[waiting.Deployment].count(Ready) == 0
		for _, s := range holders[l] {
			var victims []*replica
			if l.pool != "" {
				victims = slices.Collect(s.each(Lost))
			}
			d := p.state[s.Deployment]
			stuck := !progressing[s.Deployment] && (!progressing[waiting.Deployment] || d.count(Ready) >= d.planned())
			if stuck && s.count(Ready) > s.Planned && (urgent || d.count(Ready) > 1 || !p.allowed(s)) {
				victims = slices.AppendSeq(victims, s.each(Ready))
			}
			if len(victims) > 0 {
				p.dismiss(victims[0], "its GPUs are needed for "+waiting.key())
				room.freeing[l], progressing[s.Deployment], progressing[waiting.Deployment] = true, true, true
				break
			}
		}
	}
}
