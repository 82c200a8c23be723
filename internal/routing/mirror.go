package routing

// LoadLifetime is how long a replica may be silent before its requests stop counting.
const LoadLifetime = loadLifetime

// Mirror is Status for a Router that only watches the fleet and never ticks. It moves no traffic by its own clock,
// but takes over how far the replicas that are heard from have moved it.
func (r *Router) Mirror() []TargetStatus {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.clock()
	for id, state := range r.targets {
		e := &state.evacuation
		*e = evacuation{}
		e.follow(state.target.Backend.Drain)
		for _, p := range r.peers {
			switch account := p.latest.Targets[id]; {
			case account == nil || now.Sub(p.heard) > loadLifetime:
			case account.Drain != nil && account.Drain.ID == e.drainID:
				e.follow(account.Drain)
			case e.drainID == 0 && p.latest.Region == r.record.Region:
				e.moved = min(max(e.moved, account.Moved), 1)
			}
		}
	}
	return r.status(now)
}
