package routing

import (
	"math"
	"time"
)

// DefaultEvacuationRate is the part of its traffic that a degraded or draining target gives up each minute.
const DefaultEvacuationRate = 0.1

const (
	evacuationStep = 250 * time.Millisecond
	// A target is degraded below soundSuccess, or when most of its answers miss an SLO that another holds.
	soundSuccess = 0.9
	mostMissed   = 0.5
)

// Drain is an operator's order to move all traffic off a backend.
type Drain struct {
	// ID tells one order from the next.
	ID int64 `json:"id"`
	// Rate is the part of its traffic that the backend gives up each minute.
	Rate float64 `json:"rate"`
	// Moved is how far the drain is known to have come, from 0 to 1. Replicas carry on from there.
	Moved float64 `json:"moved"`
}

// evacuation is how much of its traffic a target has given up.
type evacuation struct {
	moved float64
	// drainID is zero unless the move is an operator's.
	drainID int64
}

// follow takes up what the record says of a drain.
func (e *evacuation) follow(drain *Drain) {
	e.drainID = 0
	if drain != nil {
		e.drainID, e.moved = drain.ID, min(max(e.moved, drain.Moved), 1)
	}
}

func (e *evacuation) drained() bool { return e.drainID != 0 && e.moved >= 1 }

func (r *Router) evacuate(elapsed time.Duration, now time.Time) {
	for _, state := range r.byIndex {
		state.ageOutlook(elapsed)
		e, drain := &state.evacuation, state.target.Backend.Drain
		switch {
		case drain != nil:
			e.moved = min(e.moved+r.receiversPace(state, now)*drain.Rate*elapsed.Minutes(), 1)
		case r.isDegraded(state, now):
			// It keeps a little, or nobody would see it get better.
			e.moved = min(e.moved+r.receiversPace(state, now)*DefaultEvacuationRate*elapsed.Minutes(), 1-recoveryShare)
		case e.moved > 0:
			kept := max(1-e.moved, recoveryShare) * math.Exp2(float64(elapsed)/float64(recoveryDoubling))
			e.moved = max(1-kept, 0)
		}
	}
}

func (s *targetState) missesSLO(now time.Time) bool {
	return s.estimateOr(missRate, 0, now) > mostMissed
}

func (r *Router) isDegraded(state *targetState, now time.Time) bool {
	if state.success(now) < soundSuccess {
		return true
	}
	if !state.missesSLO(now) {
		return false
	}
	for _, other := range state.target.Model.Targets {
		if !r.byIndex[other.Index].missesSLO(now) {
			return true
		}
	}
	return false
}

// receiversPace is the share of the model's other working targets that are coping with what they have.
func (r *Router) receiversPace(source *targetState, now time.Time) float64 {
	receivers, coping := 0, 0
	for _, target := range source.target.Model.Targets {
		state := r.byIndex[target.Index]
		if state == source || target.Backend.Drain != nil || !target.inService() || state.isDown(now) {
			continue
		}
		receivers++
		worse := state.success(now) < soundSuccess || state.missesSLO(now) && !source.missesSLO(now)
		full := state.isWantedBy(Low) || state.peersWanting > 0 || state.backlog(now) > 0 || state.capacity.strained(now)
		if !worse && !full && !state.suspect {
			coping++
		}
	}
	return float64(coping) / float64(max(receivers, 1))
}
