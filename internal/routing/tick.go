package routing

import (
	"time"

	"tradewind/internal/llm"
)

// TickInterval is how often Tick should be called.
const TickInterval = 50 * time.Millisecond

// silentCalls is how many overdue calls, with no answer to any, make a target's silence mean more than long thought.
const silentCalls = 5

// Tick does what time alone brings about: it finds hung targets, moves traffic off degraded and draining ones,
// and serves or refuses the requests that wait.
func (r *Router) Tick() {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.clock()
	for _, state := range r.byIndex {
		if state.awaiting.length > 0 || state.suspect {
			r.watchBets(state, now)
			r.watch(state, now)
		}
	}
	if elapsed := now.Sub(r.evacuated); elapsed >= evacuationStep {
		r.evacuated = now
		r.evacuate(min(elapsed, 2*evacuationStep), now)
	}
	r.dropClaims()
	r.serveQueue(now, func() bool { return true })
}

// watch judges a target by the calls that await its answer. A health check can be green while every request hangs.
func (r *Router) watch(state *targetState, now time.Time) {
	overdue, timedOut := 0, 0
	model := r.modelStateOf(state.target.Model)
	for call := range state.awaiting.all {
		silence := min(now.Sub(call.Started), now.Sub(state.lastAnswer))
		if silence < overdueMargin*shortestBucket {
			break // The rest are younger still.
		}
		if silence > model.waits(call.Stream).overdue() {
			overdue++
		}
		if silence > model.timeout(call.Model, call.Stream) && !call.Started.Before(state.breaker.opened) {
			timedOut++
		}
	}
	state.suspect = overdue >= silentCalls
	if timedOut >= silentCalls || timedOut > 0 && (state.breaker.onTrial() || state.failsProbes(now)) {
		state.fail(now)
		state.breaker.open(now)
	}

	if !state.breaker.onTrial() {
		return
	}
	for call := range state.awaiting.all {
		if call.Started.Before(state.breaker.opened) && r.prospect(call, llm.Broken, now) >= Queue {
			call.unlink()
			call.Owner.Abandon()
		}
	}
}
