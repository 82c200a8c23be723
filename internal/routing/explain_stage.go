package routing

import (
	"math/rand/v2"
	"time"
)

// stageFor copies what a pick for req can read or change into a Router whose clock stands still. reset undoes
// what picks have done to the copy.
func (r *Router) stageFor(req *Request, output float64) (stage *Router, reset func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.clock()
	stage = NewRouter(func() time.Time { return now }, rand.New(rand.NewPCG(0, 0)))
	stage.record, stage.replicas = r.record, r.replicas
	if req.bind(r.record) != nil {
		return stage, nil
	}

	var undo undoList
	quotas := map[*quota]*quota{}
	copyQuota := func(q *quota) *quota {
		if q != nil && quotas[q] == nil {
			quotas[q] = restorable(&undo, *q)
		}
		return quotas[q]
	}
	stage.tenants = map[string]*quota{req.Tenant: copyQuota(r.tenants[req.Tenant])}
	stage.byIndex, stage.models = make([]*targetState, len(r.byIndex)), map[Pattern]*modelState{}
	for _, target := range req.targetsAndStandbys() {
		state := *r.byIndex[target.Index]
		state.backend = copyQuota(state.backend)
		// A pick reads the oldest call that awaits an answer, and links itself to the newest.
		if oldest := state.awaiting.first; oldest != nil {
			standIn := &Call{Stream: oldest.Stream, Started: oldest.Started, bet: oldest.bet}
			state.awaiting.first, state.awaiting.last = standIn, standIn
		}
		stage.byIndex[target.Index] = restorable(&undo, state)

		if model := req.Access.modelOf(target); stage.models[model.learnsAs()] == nil {
			learned := *r.modelStateOf(model)
			learned.firstTokens, learned.plainReplies = new(*learned.firstTokens), new(*learned.plainReplies)
			if output > 0 {
				learned.outputTokens = output
			}
			stage.models[model.learnsAs()] = restorable(&undo, learned)
		}
	}
	return stage, func() {
		clear(stage.queues[:])
		for _, restore := range undo {
			restore()
		}
	}
}

type undoList []func()

// restorable returns a copy of value that undo sets back to value.
func restorable[T any](undo *undoList, value T) *T {
	working := new(value)
	*undo = append(*undo, func() { *working = value })
	return working
}
