package routing

import (
	"net/http"
	"slices"
	"time"

	"tradewind/internal/llm"
)

const (
	// A target with fewer than samplesToTrust answers gets at most untriedLoad requests at once, while others have more.
	samplesToTrust = 3
	untriedLoad    = 4
)

// Request is one attempt's question to the router.
type Request struct {
	Record   *Record
	Access   Access
	Model    *Model
	Endpoint llm.Endpoint
	Stream   bool
	// PromptTokens is an estimate.
	PromptTokens float64
	// Attempt counts from 1.
	Attempt int
	Tried   []Tried
}

// Tried is an earlier attempt of the same request.
type Tried struct {
	Target string
	// What completes a sentence that starts with the backend's name.
	What string
	// Class is as far as it can be told without the reply's body.
	Class llm.Class
	// Repeatable says that the failure may well not happen again.
	Repeatable bool
}

// WasRefusedUsageBy reports whether target turned down an earlier attempt for its stream_options.
func (req *Request) WasRefusedUsageBy(target *Target) bool {
	return slices.ContainsFunc(req.Tried, func(t Tried) bool { return t.Target == target.ID && t.Class == llm.RejectsUsage })
}

// Pick is the router's answer.
type Pick struct {
	Target  *Target
	Slot    Slot
	Started time.Time
	// Last says that no attempt or no other target remains.
	Last bool
	// AskUsage says that the target can be asked for token counts on a stream.
	AskUsage bool
	// FirstTokenTimeout is zero where none applies.
	FirstTokenTimeout time.Duration
}

// rank orders candidates before any strategy does. Only the best rank present is scored, and the worse ones
// stay as last resorts, so no request is refused while an allowed backend might work.
type rank uint8

const (
	ready rank = iota
	// crowded is a target that works, but has a queue or has had its share.
	crowded
	paused
	// repeated is a target that this request has tried.
	repeated
	down
	// excluded is a target that can't be sent this attempt at all.
	excluded
)

type candidate struct {
	target *Target
	state  *targetState
	// price, latency and success are raw until the strategy normalises them.
	price, latency, success float64
	merit                   float64
}

// Pick chooses a target and counts the request on it at once. The caller must release the slot.
func (r *Router) Pick(req *Request) (Pick, *llm.Error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.clock()

	best, usable := excluded, 0
	anyTrusted := req.Model.Strategy.Priced() && r.anyTrusted(req)
	r.candidates = r.candidates[:0]
	for _, target := range req.Model.Targets {
		state := r.stateOf(target)
		standing := req.rank(target, state, now)
		if standing == excluded {
			continue
		}
		usable++
		if standing == ready && r.hasHadItsShare(state, anyTrusted, now) {
			standing = crowded
		}
		if standing < best {
			best, r.candidates = standing, r.candidates[:0]
		}
		if standing == best {
			r.candidates = append(r.candidates, candidate{target: target, state: state})
		}
	}
	if usable == 0 {
		return Pick{}, r.refusal(req, now)
	}

	model := r.modelStateOf(req.Model)
	chosen := r.choose(req, model, now)
	pick := Pick{
		Target: chosen.target, Slot: chosen.state.occupy(now), Started: now,
		Last:     usable == 1 || req.Attempt >= req.Record.Attempts,
		AskUsage: chosen.target.Backend.StreamUsage && !chosen.state.rejectsUsage && !req.WasRefusedUsageBy(chosen.target),
	}
	if req.Stream && !pick.Last {
		pick.FirstTokenTimeout = model.firstTokenTimeout(req.Model.Timeouts.FirstToken)
	}
	return pick, nil
}

func (req *Request) rank(target *Target, state *targetState, now time.Time) rank {
	if !req.Access.Allows(target, req.Endpoint) {
		return excluded
	}
	standing := ready
	for _, tried := range req.Tried {
		if tried.Target == target.ID && !tried.Repeatable {
			return excluded
		}
		if tried.Target == target.ID && tried.Class != llm.RejectsUsage {
			standing = repeated
		}
	}
	whole := &state.pauses[wholeTarget]
	switch {
	case whole.active(now) && whole.asked && whole.cause == llm.Throttled:
		return excluded
	case now.Before(state.breaker.reopens) || state.failsProbes(now):
		return down
	case whole.active(now) && (whole.cause == llm.Busy || whole.cause == llm.Throttled):
		return max(standing, paused)
	case whole.active(now) || state.pauses[req.Endpoint].active(now):
		return down
	case state.breaker.onTrial() && state.load() > 0:
		// One request at a time is enough to find out, and is all that a hung target can then hold up.
		return down
	}
	return standing
}

func (r *Router) anyTrusted(req *Request) bool {
	return slices.ContainsFunc(req.Model.Targets, func(t *Target) bool {
		return r.stateOf(t).trusted() && req.Access.Allows(t, req.Endpoint)
	})
}

func (s *targetState) trusted() bool { return s.estimates[usualLoad].samples >= samplesToTrust }

func (r *Router) hasHadItsShare(state *targetState, anyTrusted bool, now time.Time) bool {
	if share := state.breaker.share(now); share < 1 && r.random.Float64() >= share {
		return true
	}
	return state.backlog(now) > 0 || anyTrusted && !state.trusted() && state.load() >= untriedLoad
}

// HasAlternative reports whether giving up on current would leave the request a target that seems to work.
func (r *Router) HasAlternative(req *Request, current *Target) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.clock()
	return slices.ContainsFunc(req.Model.Targets, func(t *Target) bool {
		return t != current && req.rank(t, r.stateOf(t), now) < down
	})
}

// refusal explains why no target can be sent this attempt.
func (r *Router) refusal(req *Request, now time.Time) *llm.Error {
	var soonest time.Duration
	allowed := false
	for _, target := range req.Model.Targets {
		if !req.Access.Allows(target, req.Endpoint) {
			continue
		}
		allowed = true
		if p := &r.stateOf(target).pauses[wholeTarget]; p.active(now) && p.cause == llm.Throttled {
			if wait := p.until.Sub(now); soonest == 0 || wait < soonest {
				soonest = wait
			}
		}
	}
	switch {
	case !allowed:
		return req.Access.NoBackend(req.Model, req.Endpoint)
	case soonest > 0:
		refusal := req.failed(http.StatusTooManyRequests, llm.CodeRateLimited, "every backend that is left is rate limited")
		refusal.RetryAfter = soonest
		return refusal
	default:
		return req.failed(http.StatusServiceUnavailable, llm.CodeBackendFailed, "")
	}
}
