package routing

import (
	"time"

	"tradewind/internal/llm"
)

// promptTokensPerWork is the prompt that doubles the time to a first token, roughly.
const promptTokensPerWork = 4000

// Outcome is how one attempt ended. It is enough by itself, so any replica can settle it.
type Outcome struct {
	Class    llm.Class
	Endpoint llm.Endpoint
	Tenant   string
	// Started is when the attempt was sent. An attempt from before a change of state says nothing about the new one.
	Started time.Time
	// Wait is the pause that the backend asked for.
	Wait time.Duration
	// Estimated is the number of tokens charged at dispatch, which Usage corrects.
	Estimated float64
	Usage     llm.Usage
	// FirstToken is zero for a plain reply.
	FirstToken time.Duration
	Streamed   bool
	// OnTrial is as in the Request.
	OnTrial bool
}

// FirstToken notes that a stream has begun to answer, and returns how long that took.
func (r *Router) FirstToken(call *Call) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.clock()
	took := now.Sub(call.Started)
	r.stateOf(call.Target).observe(firstToken, took.Seconds(), now)
	r.answered(call, answer{work: 1 + call.PromptTokens/promptTokensPerWork}, call.Model.SLO.FirstToken, now)
	r.learnFirstToken(call, now)
	return took
}

// Unwatch is for a call whose reply has been let through unanswered. It keeps its seats.
func (r *Router) Unwatch(call *Call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	call.unlink()
}

// answered notes a first token or a plain reply, which proves the target alive. slo is zero if none applies.
func (r *Router) answered(call *Call, a answer, slo time.Duration, now time.Time) {
	call.unlink()
	state, model, took := r.stateOf(call.Target), r.modelStateOf(call.Access.modelOf(call.Target)), now.Sub(call.Started)
	state.lastAnswer, state.suspect = now, false
	state.rejectsUsage = state.rejectsUsage || call.wasRefusedUsageBy(call.Target)
	state.observe(usualLoad, float64(call.load), now)
	state.breaker.succeed(call.Started, now)
	state.pauses[wholeTarget].lift(call.Started, now)
	state.pauses[call.Endpoint].lift(call.Started, now)

	a.load, a.started, a.slack = call.load, call.Started, call.Model.patience()
	missed := state.capacity.answered(a, now)
	if state.isWantedBy(Low) {
		state.capacity.press(now)
	}
	if slo > 0 {
		missed = took > slo
		model.judge(missed)
	}
	state.observe(missRate, oneIf(missed), now)
	if call.Endpoint.Streams() {
		model.waits(!a.plain).note(took)
	}
	r.offerSeats(state, nil)
}

// End settles a call whose end its owner saw, and releases it. It fills in what the call knows of the outcome.
func (r *Router) End(call *Call, o *Outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, state := r.clock(), r.stateOf(call.Target)
	o.Endpoint, o.Tenant, o.Started, o.Estimated = call.Endpoint, call.Tenant, call.Started, call.PromptTokens
	o.OnTrial = call.OnTrial
	switch o.Class {
	case llm.Success:
		work := float64(o.Usage.Output + startUpTokens)
		r.answered(call, answer{plain: true, work: work + startUpTokens*call.PromptTokens/promptTokensPerWork}, call.Model.SLO.Total, now)
		// Embeddings and token counts are quick whatever the target's pace.
		if o.Endpoint.Streams() || !state.estimates[tokenTime].known(now) {
			state.observe(plainPace, now.Sub(call.Started).Seconds()/work, now)
		}
	case llm.Busy, llm.Throttled:
		// Where a limit on concurrency explains the refusal, a pause would only leave the target idle.
		if explained := state.capacity.rejected(call.load, state.success(now) < soundSuccess, o.Wait, now); !explained || o.Wait > 0 {
			state.pauses[wholeTarget].start(o.Class, o.Wait, now)
		}
	default:
	}
	r.learnEnd(call, o, now)
	r.settle(call.Target, o, now)
	r.release(call)
}

// Settle learns from the end of an attempt that no extproc saw.
func (r *Router) Settle(target *Target, o *Outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.settle(target, o, r.clock())
}

func (r *Router) settle(target *Target, o *Outcome, now time.Time) {
	arm := target.Model.arm(o.OnTrial)
	state, model := r.stateOf(target), r.modelStateOf(arm)
	if used := float64(o.Usage.Input + o.Usage.Output); used > 0 {
		state.backend.charge(0, used-o.Estimated, now)
		r.tenants[o.Tenant].charge(0, used-o.Estimated, now)
	}
	switch took := now.Sub(o.Started); o.Class {
	case llm.Success:
		state.observe(failureRate, 0, now)
		state.breaker.cuts = 0
		state.outlook.cache.noteUsage(o.Usage.Cached, o.Usage.Input)
		if o.Usage.Output > 0 {
			model.noteOutput(o.Usage.Output)
		}
		if o.FirstToken > 0 && o.Usage.Output > 1 && took > o.FirstToken {
			state.observe(tokenTime, (took-o.FirstToken).Seconds()/float64(o.Usage.Output-1), now)
		}
		if o.Streamed && target.Model.SLO.Total > 0 {
			model.judge(took > target.Model.SLO.Total)
			model.pursuit.judge(arm, totalPart, took > target.Model.SLO.Total, now)
		}
	case llm.Broken, llm.Cut:
		state.fail(now)
		state.breaker.fail(o, now)
	case llm.Busy, llm.Throttled:
		state.fail(now)
	case llm.NoMoney, llm.Misconfigured:
		state.fail(now)
		state.pauses[wholeTarget].start(o.Class, o.Wait, now)
	case llm.NotFound:
		state.pauses[o.Endpoint].start(o.Class, 0, now)
	case llm.RejectsUsage:
		state.rejectsUsage = true
	case llm.ClientLeft:
		// Clients that give up on a silent target would otherwise keep it in service for ever.
		if silence := min(took, now.Sub(state.lastAnswer)); o.FirstToken == 0 && silence > model.timeout(target.Model, o.Streamed) {
			state.fail(now)
			state.breaker.fail(o, now)
		}
	default:
		// The caller's mistakes say nothing about the backend.
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
