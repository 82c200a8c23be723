package routing

import (
	"math"
	"slices"
	"time"

	"tradewind/internal/llm"
)

const (
	// A target with fewer than samplesToTrust answers gets at most untriedLoad requests at once, while others have more.
	samplesToTrust = 3
	untriedLoad    = 4
	// seatWait is the guess at how long a target that is full will stay so.
	seatWait = time.Second
	// failureMemory is how long a failure with no answer since makes a retry there a gamble.
	failureMemory = 5 * time.Second
)

// rank orders candidates before any strategy does. Only the best rank present is scored, and the worse ones
// stay as last resorts, so no request is refused while an allowed backend might work.
type rank uint8

const (
	ready rank = iota
	// crowded is a target that works, but has a queue or has had its share.
	crowded
	// doubtful is a target that has just said no, has been silent too long, or seems too small for the prompt.
	doubtful
	// repeated is a target that this request has tried.
	repeated
	down
	// excluded is a target that can't be sent this attempt at all.
	excluded
)

// survey is how things stand for one request among one model's targets.
type survey struct {
	model *Model
	// best is the rank of the candidates that it left in Router.candidates.
	best rank
	// untried counts the targets that the request may use and has not used up, whatever their state.
	untried int
	// wait is the shortest until a target that is full or rate limited has room; zero if none is either.
	wait time.Duration
	// roomSoon says that one of those seems to work, and may have room within the request's patience.
	roomSoon bool
	// mended is a broken target that may have recovered before its wait is over.
	mended *Target
}

// survey changes nothing that a later pick depends on, unless claim makes it mark the seats that the request
// is about to wait for.
func (r *Router) survey(req *Request, model *Model, claim bool, now time.Time) survey {
	s := survey{model: model, best: excluded}
	anyTrusted := model.Strategy.Priced() && r.anyTrusted(req, model)
	r.candidates = r.candidates[:0]
	for _, target := range model.Targets {
		state := r.stateOf(target)
		standing := req.history(target, state.capacity.isRejecting(now))
		if standing == excluded || !req.allows(target) {
			continue
		}
		s.untried++
		untouched := standing == ready
		standing = max(standing, state.health(req.Endpoint, now))
		if standing == excluded || req.Attempt > 1 && r.retryBudget < 1 && state.isGamble(now) {
			continue
		}
		if wait, certain := r.waitForRoom(req, target, state, now); wait > 0 {
			if s.wait == 0 || wait < s.wait {
				s.wait = wait
			}
			if standing < down && (!certain || wait <= req.Model.patience()) {
				s.roomSoon = true
				if claim {
					r.claim(state, req.Priority)
				}
			}
			continue
		}
		if standing == down && untouched && state.mayBeMended(req.Endpoint, now) {
			s.mended = target
		}
		if target.Context > 0 && req.PromptTokens > float64(target.Context) {
			standing = max(standing, doubtful) // The size is only an estimate, so it rules nothing out.
		}
		if standing == ready && r.hasHadItsShare(state, model.Strategy, anyTrusted, now) {
			standing = crowded
		}
		if standing < s.best {
			s.best, r.candidates = standing, r.candidates[:0]
		}
		if standing == s.best {
			r.candidates = append(r.candidates, candidate{target: target, state: state})
		}
	}
	return s
}

// history ranks a target by the request's earlier attempts. One that turns requests away only because it is full
// can be waited for like any other that is full.
func (req *Request) history(target *Target, rejectsWhenFull bool) rank {
	standing := ready
	for _, tried := range req.Tried {
		switch {
		case tried.Class == llm.DoesNotFit && !target.isLargerThan(req.Record.targets[tried.Target]):
			return excluded
		case tried.Target != target.ID || tried.Class == llm.RejectsUsage:
		// A second closed connection is no accident, and the next attempt is better spent on a target that seems down.
		case tried.Repeatable && standing != repeated, target.Backend.Replicas > 1, rejectsWhenFull && (tried.Class == llm.Busy || tried.Class == llm.Throttled):
			standing = repeated
		default:
			return excluded
		}
	}
	return standing
}

// isLargerThan takes a target that states no context to have the model's full one.
func (t *Target) isLargerThan(other *Target) bool {
	return other != nil && other.Context > 0 && (t.Context == 0 || t.Context > other.Context)
}

func (s *targetState) health(endpoint llm.Endpoint, now time.Time) rank {
	switch {
	case s.evacuation.drained():
		return excluded
	case s.isDown(now) || s.pauses[endpoint].active(now):
		return down
	case s.breaker.onTrial() && s.taken() > 0:
		// One request at a time is enough to find out, and is all that a hung target can then hold up.
		return down
	case s.pauses[wholeTarget].active(now) || s.suspect:
		return doubtful
	}
	return ready
}

// mayBeMended is true of a target that only its breaker keeps down, and that has been left alone for a moment.
func (s *targetState) mayBeMended(endpoint llm.Endpoint, now time.Time) bool {
	return s.breaker.onTrial() && s.taken() == 0 && !s.failsProbes(now) &&
		min(now.Sub(s.lastFailure), now.Sub(s.breaker.opened)) >= firstOpenWait &&
		!s.pauses[wholeTarget].active(now) && !s.pauses[endpoint].active(now)
}

// isGamble is true of a target that has just failed and has not answered since.
func (s *targetState) isGamble(now time.Time) bool {
	return s.lastFailure.After(s.lastAnswer) && now.Sub(s.lastFailure) < failureMemory
}

// waitForRoom is zero when the target can take the request now. A wait for a seat is not certain.
func (r *Router) waitForRoom(req *Request, target *Target, state *targetState, now time.Time) (wait time.Duration, certain bool) {
	wait = state.backend.rateWait(req.PromptTokens, now)
	if p := &state.pauses[wholeTarget]; p.active(now) && p.asked && p.cause == llm.Throttled {
		wait = max(wait, p.until.Sub(now))
	}
	if wait > 0 {
		return wait, true
	}
	if !r.hasSeat(target, state, now) || !r.servingQueue && state.isWantedBy(req.Priority) {
		return seatWait, false
	}
	return 0, false
}

func (r *Router) hasSeat(target *Target, state *targetState, now time.Time) bool {
	limit := state.limit(target, now)
	return (math.IsInf(limit, 1) || state.hasRoom(limit, r.replicas)) && state.backend.hasSeat(r.replicas)
}

func (s *targetState) limit(target *Target, now time.Time) float64 {
	if target.MaxConcurrency > 0 {
		// Late answers may be our own doing, so only the target's refusals count against what was declared.
		return min(s.capacity.rejectionLimit(now), float64(target.MaxConcurrency*s.working(target)))
	}
	return s.capacity.limit(now)
}

func (r *Router) anyTrusted(req *Request, model *Model) bool {
	return slices.ContainsFunc(model.Targets, func(t *Target) bool { return r.stateOf(t).trusted() && req.allows(t) })
}

func (s *targetState) trusted() bool { return s.estimates[usualLoad].samples >= samplesToTrust }

func (r *Router) hasHadItsShare(state *targetState, strategy Strategy, anyTrusted bool, now time.Time) bool {
	if share := state.share(now); share < 1 && r.random.Float64() >= share {
		return true
	}
	// Adaptive weighs a queue against the price of avoiding it.
	if strategy != Adaptive && state.backlog(now) > 0 {
		return true
	}
	// What it is known to run does not count, and one request may always go, or a target that other regions
	// keep busy would never be measured here.
	return anyTrusted && !state.trusted() && state.own > 0 && float64(state.taken()) >= untriedLoad*state.size+state.outlook.running
}
