package routing

import (
	"slices"
	"time"

	"tradewind/internal/llm"
)

const (
	// A retry on a target that has itself just failed draws on a budget, which each first attempt adds to. That
	// bounds the extra load of a general outage, and never stands between a request and a target that works.
	retryEarnings  = 0.1
	maxRetryBudget = 20
)

type candidate struct {
	target *Target
	state  *targetState
	// price, latency and success are raw until the strategy normalises them.
	price, latency, success float64
	merit                   float64
	// reach is the running total of a draw among shards.
	reach float64
	quote
}

// Start decides a call, and counts it on its target at once. If it must wait for room, Start returns false and
// its owner is told later. Either way, the call must be released.
func (r *Router) Start(call *Call) (decided bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if call.Refusal = call.bind(r.record); call.Refusal != nil {
		return true
	}
	now := r.clock()
	call.arrived, call.giveUp = now, now.Add(call.longestWait())
	if call.Attempt <= 1 {
		r.retryBudget = min(r.retryBudget+retryEarnings, maxRetryBudget)
	}
	if r.queued() >= maxQueued {
		call.giveUp = now
	}
	if decided = r.decide(call, now); !decided {
		r.queues[call.Priority].add(call)
	}
	return decided
}

// decide returns false if the call should wait.
func (r *Router) decide(call *Call, now time.Time) bool {
	mayWait := now.Before(call.giveUp)
	if refusal, soon := r.tenantRefusal(&call.Request, now); refusal != nil {
		if soon && mayWait {
			r.want(&r.tenants[call.Tenant].seats, call.Priority)
			return false
		}
		call.Refusal = refusal()
		return true
	}
	s, untried := r.options(&call.Request, now)
	switch {
	case s.best < down || s.best == down && !s.roomSoon:
		r.preferMended(call, &s)
		call.among, call.rank = len(r.candidates), s.best
		r.dispatch(call, s.model, untried, now)
	case s.roomSoon && mayWait:
		r.survey(&call.Request, s.model, true, now)
		return false
	default:
		if call.Refusal = r.refusal(&call.Request, s, now); s.wait > 0 && call.Model.Strategy == Adaptive {
			r.judgeLost(call, now)
		}
	}
	return true
}

// preferMended tries a broken target ahead of its time when every better one has fallen silent. A long wait, earned
// by relapses, would otherwise leave all requests hanging beside a target that works.
func (r *Router) preferMended(call *Call, s *survey) {
	if s.best == doubtful && s.mended != nil && call.Attempt == 1 && call.Record.Attempts > 1 &&
		!slices.ContainsFunc(r.candidates, func(c candidate) bool { return !c.state.suspect }) {
		s.best, r.candidates = down, append(r.candidates[:0], candidate{target: s.mended, state: r.stateOf(s.mended)})
	}
}

// options surveys the model's targets, or its fallback's when all of those are down. Busy is not down.
func (r *Router) options(req *Request, now time.Time) (s survey, untried int) {
	standby := req.Record.FallbackOf(req.Model, req.Access)
	if standby == nil {
		s = r.survey(req, req.Model, false, now)
		return s, s.untried
	}
	other := r.survey(req, standby, false, now)
	s = r.survey(req, req.Model, false, now)
	untried = s.untried + other.untried
	isDown := s.best >= down && s.wait == 0 && !slices.ContainsFunc(req.Tried, func(t Tried) bool {
		return t.Class == llm.Throttled || t.Class == llm.DoesNotFit
	})
	if isDown && (other.best < s.best || other.roomSoon) {
		s = r.survey(req, standby, false, now)
	}
	return s, untried
}

func (r *Router) dispatch(call *Call, model *Model, untried int, now time.Time) {
	learned := r.modelStateOf(model)
	chosen := r.choose(call, model, learned, now)
	target, state := chosen.target, chosen.state
	call.unlink()
	call.Price, call.Expected = state.priceNow(target, now), call.expected(learned.outputTokens)
	r.seat(call, target, now)
	state.awaiting.add(call)
	if model.Strategy == Adaptive {
		call.placeBet(chosen)
	}

	state.backend.charge(1, call.PromptTokens, now)
	if call.Attempt <= 1 {
		call.tenant.charge(1, call.PromptTokens, now)
	} else if state.isGamble(now) {
		r.retryBudget--
	}
	call.Remaining = call.Model.Timeouts.Total - call.Elapsed - now.Sub(call.arrived)
	call.Last = untried == 1 && target.Backend.Replicas <= 1 || call.Attempt >= call.Record.Attempts
	call.AskUsage = target.Backend.StreamUsage && !state.rejectsUsage && !call.wasRefusedUsageBy(target)
	if call.Stream && !call.Last {
		call.FirstTokenTimeout = learned.timeout(call.Model, true)
	}
}

// Prospect is what another attempt could hope for.
type Prospect uint8

// The prospects, from worst to best.
const (
	Nothing Prospect = iota
	// LastResort is a target that seems to be down.
	LastResort
	// Queue is a target that seems to work, once it has room.
	Queue
	// Alternative is a target that seems to work and has room.
	Alternative
)

// Prospect says what a dispatched call could hope for if it ended now with class.
func (r *Router) Prospect(call *Call, class llm.Class) Prospect {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.prospect(call, class, r.clock())
}

func (r *Router) prospect(call *Call, class llm.Class, now time.Time) Prospect {
	if call.Last {
		return Nothing
	}
	switch s, _ := r.options(call.after(class), now); {
	case s.best < down:
		return Alternative
	case s.roomSoon:
		return Queue
	case s.best == down:
		return LastResort
	}
	return Nothing
}

// after is the request as its next attempt would see it.
func (call *Call) after(class llm.Class) *Request {
	next := call.Request
	next.Attempt++
	next.Tried = append(slices.Clip(next.Tried), Tried{Target: call.Target.ID, Class: class})
	return &next
}
