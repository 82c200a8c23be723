package routing

import (
	"cmp"
	"math"
	"time"

	"tradewind/internal/llm"
)

// Condition is a word for how a target stands.
type Condition string

// The conditions. The first that applies is reported.
const (
	Disabled   Condition = "disabled"
	Drained    Condition = "drained"
	Dead       Condition = "dead"
	Paused     Condition = "paused"
	Draining   Condition = "draining"
	Degraded   Condition = "degraded"
	Recovering Condition = "recovering"
	Healthy    Condition = "healthy"
)

// TargetStatus is one replica's view of a target.
type TargetStatus struct {
	Target    *Target
	Condition Condition
	// Reason adds to Condition, where there is more to say.
	Reason string
	// Remaining is how long a pause or the breaker's wait has left.
	Remaining time.Duration
	// InFlight counts this replica's requests, and FleetInFlight every replica's.
	InFlight, FleetInFlight int
	// Limit is the declared or learned concurrency; 0 is none.
	Limit int
	// FirstToken and TokenTime are zero until they are measured.
	FirstToken, TokenTime time.Duration
	Success               float64
	// Samples counts the outcomes behind Success, from every replica.
	Samples uint64
	// Share is the part of its usual traffic that the target gets: 0 while it is dead or paused, but for trials.
	Share float64
	// Moved is how far a drain or an evacuation has come, from 0 to 1.
	Moved float64
}

// Status describes every target, by Target.Index.
func (r *Router) Status() []TargetStatus {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status(r.clock())
}

func (r *Router) status(now time.Time) []TargetStatus {
	statuses := make([]TargetStatus, len(r.byIndex))
	var c census
	for i, state := range r.byIndex {
		status := &statuses[i]
		*status = TargetStatus{
			Target: state.target, InFlight: state.own, FleetInFlight: state.taken(),
			FirstToken: seconds(state.estimates[firstToken].mean), TokenTime: seconds(state.estimates[tokenTime].mean),
			Success: state.success(now), Samples: state.estimates[failureRate].samples, Moved: state.evacuation.moved,
		}
		if limit := state.limit(state.target, now); !math.IsInf(limit, 1) {
			status.Limit = int(limit)
		}
		r.describe(status, state, &c, now)
	}
	return statuses
}

// Queued counts the requests that wait for room.
func (r *Router) Queued() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.queued()
}

func (r *Router) describe(status *TargetStatus, state *targetState, c *census, now time.Time) {
	whole, backend := &state.pauses[wholeTarget], state.target.Backend
	switch {
	case backend.isEmptyShard() && !backend.Disabled:
		status.Condition, status.Reason = Dead, "no replica is ready"
	case !state.target.inService():
		status.Condition = Disabled
		if backend.Cluster == "" {
			status.Reason = "Envoy refused its settings"
		}
	case state.evacuation.drained():
		status.Condition = Drained
	case now.Before(state.breaker.reopens):
		status.Condition, status.Reason, status.Remaining = Dead, "requests fail", state.breaker.reopens.Sub(now)
	case state.failsProbes(now):
		status.Condition, status.Reason = Dead, "probes fail"
	case whole.active(now):
		status.Condition, status.Reason, status.Remaining = Paused, whole.cause.String(), whole.until.Sub(now)
	default:
		status.Share = state.share(now)
		status.Condition, status.Reason = r.describeServing(state, c, now)
		for endpoint := range llm.NumEndpoints {
			if state.pauses[endpoint].active(now) {
				status.Reason = cmp.Or(status.Reason, endpoint.Path()+" is not found")
			}
		}
	}
}

func (r *Router) describeServing(state *targetState, c *census, now time.Time) (Condition, string) {
	condition := Draining
	switch {
	case state.breaker.onTrial() && state.breaker.share(now) < 1:
		// It would otherwise flap between trials. One that no request needs is not called dead for ever.
		return Dead, "requests fail"
	case state.target.Backend.Drain != nil:
	case r.isDegraded(state, c, now):
		condition = Degraded
	case state.failingReplicas > 0:
		return Degraded, state.describeReplicas()
	case state.share(now) < 1:
		return Recovering, ""
	default:
		return Healthy, ""
	}
	switch {
	case r.receiversPace(state, c, now) == 0:
		return condition, "no other backend can take more"
	case condition == Draining:
		return condition, ""
	case state.success(now) < soundSuccess:
		return condition, "too many attempts fail"
	}
	return condition, "it misses the SLO, and another backend does not"
}

func seconds(value float64) time.Duration { return time.Duration(value * float64(time.Second)) }
