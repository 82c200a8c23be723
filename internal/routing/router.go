package routing

import (
	"math/rand/v2"
	"sync"
	"time"
)

// Router is one replica's knowledge and the picks made from it. It is safe for concurrent use.
type Router struct {
	clock func() time.Time

	mu      sync.Mutex
	random  *rand.Rand
	record  *Record
	targets map[string]*targetState
	// byIndex holds the same states by Target.Index, for the pick's inner loop.
	byIndex []*targetState
	models  map[Pattern]*modelState
	// quotas has the backends and tenants that have limits, and tenants has the latter again by name.
	quotas  map[quotaKey]*quota
	tenants map[string]*quota

	queues       [High + 1]callList
	servingQueue bool
	retryBudget  float64
	evacuated    time.Time
	// wanted has the seats that calls wait for, so that dropping their claims does not visit every tenant.
	wanted []*seats
	// candidates is reused by every pick.
	candidates []candidate

	peers map[string]*peer
	// replicas counts this one and the peers that are heard from.
	replicas int
	sequence uint64
}

// NewRouter returns a Router that has no record yet.
func NewRouter(clock func() time.Time, random *rand.Rand) *Router {
	return &Router{clock: clock, random: random, record: &Record{}, peers: map[string]*peer{}, replicas: 1, retryBudget: maxRetryBudget}
}

// Load switches to a linked record, keeping what is known of the targets that still lead to the same place.
func (r *Router) Load(record *Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.loadQuotas(record)

	targets := make(map[string]*targetState, len(record.targets))
	r.byIndex = make([]*targetState, len(record.targets))
	for id, target := range record.targets {
		state := r.targets[id]
		if state == nil || state.target.Backend.Cluster != target.Backend.Cluster {
			state = newTargetState(target)
		} else if state.target.Backend.KeyVersion != target.Backend.KeyVersion {
			state.pauses = [numPauses]pause{} // They were the old key's.
		}
		if state.target.Backend.isEmptyShard() && target.Backend.Replicas > 0 {
			state.refill(r.clock())
		}
		state.moveTo(target, r.quotas[backendQuota(target.BackendName)])
		targets[id], r.byIndex[target.Index] = state, state
	}

	models := make(map[Pattern]*modelState, len(record.Models))
	for _, model := range record.Models {
		if models[model.Name] = r.models[model.Name]; models[model.Name] == nil {
			models[model.Name] = newModelState()
		}
	}
	r.loadTrials(record, models)
	r.record, r.targets, r.models = record, targets, models
	r.recheckQueue()
}

func (r *Router) loadQuotas(record *Record) {
	quotas := map[quotaKey]*quota{}
	keep := func(key quotaKey, limits Limits) *quota {
		if limits == (Limits{}) {
			return nil
		}
		if quotas[key] = r.quotas[key]; quotas[key] == nil {
			quotas[key] = &quota{}
		}
		quotas[key].limits = limits
		return quotas[key]
	}
	for name, backend := range record.Backends {
		keep(backendQuota(name), backend.Limits)
	}
	r.tenants = map[string]*quota{}
	for name, tenant := range record.Tenants {
		if q := keep(tenantQuota(name), tenant.Limits); q != nil {
			r.tenants[name] = q
		}
	}
	r.quotas = quotas
}

// moveTo brings the requests in flight along when the backend has just gained limits.
func (s *targetState) moveTo(target *Target, backend *quota) {
	if backend != nil && backend != s.backend {
		backend.own += s.own
	}
	s.target, s.backend = target, backend
	s.evacuation.follow(target.Backend.Drain)
	s.resize()
}

// stateOf also serves a request that began under an earlier record. A target that has since been removed
// gets a state that nobody else sees.
func (r *Router) stateOf(target *Target) *targetState {
	if target.Index < len(r.byIndex) && r.byIndex[target.Index].target == target {
		return r.byIndex[target.Index]
	}
	if state := r.targets[target.ID]; state != nil && state.target.Backend.Cluster == target.Backend.Cluster {
		return state
	}
	return newTargetState(target)
}

func (r *Router) modelStateOf(model *Model) *modelState {
	if state := r.models[model.learnsAs()]; state != nil {
		return state
	}
	return newModelState()
}
