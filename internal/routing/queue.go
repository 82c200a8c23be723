package routing

import (
	"time"
)

// maxQueued bounds the requests, and so the bodies, that wait in one replica.
const maxQueued = 10_000

// longestPatience is well within the time that Envoy waits for a pick.
const longestPatience = 5 * time.Second

// patience is how long a request waits for room. Half the SLO leaves a request that waited within twice the SLO.
func (m *Model) patience() time.Duration {
	slo := m.SLO.FirstToken
	if slo == 0 {
		slo = m.SLO.Total
	}
	return min(max(slo/2, 250*time.Millisecond), longestPatience)
}

// longestWait lets a request of high priority outwait the backlog that a target builds up before its limit is learned.
func (req *Request) longestWait() time.Duration {
	if req.Priority == High {
		return min(2*req.Model.patience(), longestPatience)
	}
	return req.Model.patience()
}

func (r *Router) queued() (total int) {
	for i := range r.queues {
		total += r.queues[i].length
	}
	return total
}

// claim keeps newcomers of no higher priority from taking the next seat ahead of a request that waits for it.
func (r *Router) claim(state *targetState, priority Priority) {
	r.want(&state.seats, priority)
	if state.backend != nil {
		r.want(&state.backend.seats, priority)
	}
}

func (r *Router) want(s *seats, priority Priority) {
	if s.wantedBy == 0 {
		r.wanted = append(r.wanted, s)
	}
	s.wantedBy = max(s.wantedBy, priority)
}

func (s *targetState) isWantedBy(priority Priority) bool {
	return s.wantedBy >= priority || s.backend != nil && s.backend.wantedBy >= priority
}

// offerSeats serves the queue after a target or a tenant has gained room, for as long as that room lasts.
func (r *Router) offerSeats(state *targetState, tenant *quota) {
	forTarget, forTenant := state.isWantedBy(Low), tenant != nil && tenant.wantedBy != 0
	if !forTarget && !forTenant {
		return
	}
	now := r.clock()
	r.serveQueue(now, func() bool {
		return forTarget && r.hasSeat(state.target, state, now) || forTenant && tenant.hasSeat(r.replicas)
	})
}

// serveQueue gives waiting calls their turn while more holds: by priority, and then in order of arrival.
func (r *Router) serveQueue(now time.Time, more func() bool) {
	r.servingQueue = true
	defer func() { r.servingQueue = false }()
	for _, priority := range Priorities {
		for call := range r.queues[priority].all {
			if !more() {
				return
			}
			if r.decide(call, now) {
				if call.Refusal != nil {
					call.unlink()
				}
				call.Owner.Decided()
			}
		}
	}
	if r.queued() == 0 {
		r.dropClaims()
	}
}

func (r *Router) dropClaims() {
	for _, s := range r.wanted {
		s.wantedBy = 0
	}
	clear(r.wanted)
	r.wanted = r.wanted[:0]
}

// recheckQueue binds the waiting calls to a new record, so that none is sent where it may no longer go.
func (r *Router) recheckQueue() {
	for i := range r.queues {
		for call := range r.queues[i].all {
			if call.Refusal = call.bind(r.record); call.Refusal != nil {
				call.unlink()
				call.Owner.Decided()
			}
		}
	}
}
