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
	var c census
	for _, state := range r.byIndex {
		state.ageOutlook(elapsed)
		e, drain := &state.evacuation, state.target.Backend.Drain
		switch {
		case drain != nil:
			e.moved = min(e.moved+r.receiversPace(state, &c, now)*drain.Rate*elapsed.Minutes(), 1)
		case r.isDegraded(state, &c, now):
			// It keeps a little, or nobody would see it get better.
			e.moved = min(e.moved+r.receiversPace(state, &c, now)*DefaultEvacuationRate*elapsed.Minutes(), 1-recoveryShare)
		case e.moved > 0:
			kept := max(1-e.moved, recoveryShare) * math.Exp2(float64(elapsed)/float64(recoveryDoubling))
			e.moved = max(1-kept, 0)
		}
	}
}

func (s *targetState) missesSLO(now time.Time) bool {
	return s.estimateOr(missRate, 0, now) > mostMissed
}

// census is how one model's targets stand at one moment. It spares a pass over them all a further pass for each.
type census struct {
	model       *Model
	anyHoldsSLO bool
	receiving
}

// receiving counts the working targets, those of them that cope with what they have, and those of these that hold the SLO.
type receiving struct{ working, coping, holding int }

func (s *targetState) receiving(now time.Time) (count receiving) {
	if s.target.Backend.Drain != nil || !s.target.inService() || s.isDown(now) {
		return count
	}
	count.working = 1
	full := s.isWantedBy(Low) || s.peersWanting > 0 || s.backlog(now) > 0 || s.capacity.strained(now)
	if s.success(now) < soundSuccess || full || s.suspect {
		return count
	}
	if count.coping = 1; !s.missesSLO(now) {
		count.holding = 1
	}
	return count
}

func (r *Router) takeCensus(c *census, model *Model, now time.Time) {
	if c.model == model {
		return
	}
	*c = census{model: model}
	for _, target := range model.Targets {
		state := r.byIndex[target.Index]
		one := state.receiving(now)
		c.working, c.coping, c.holding = c.working+one.working, c.coping+one.coping, c.holding+one.holding
		c.anyHoldsSLO = c.anyHoldsSLO || !state.missesSLO(now)
	}
}

func (r *Router) isDegraded(state *targetState, c *census, now time.Time) bool {
	if state.success(now) < soundSuccess {
		return true
	}
	if !state.missesSLO(now) {
		return false
	}
	r.takeCensus(c, state.target.Model, now)
	return c.anyHoldsSLO
}

// receiversPace is the share of the model's other working targets that are coping, and are no worse than source.
func (r *Router) receiversPace(source *targetState, c *census, now time.Time) float64 {
	r.takeCensus(c, source.target.Model, now)
	own := source.receiving(now)
	able := c.holding - own.holding
	if source.missesSLO(now) {
		able = c.coping - own.coping
	}
	return float64(able) / float64(max(c.working-own.working, 1))
}
