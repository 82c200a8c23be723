package routing

import (
	"math/rand/v2"
	"sync"
	"time"

	"tradewind/internal/llm"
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
	// candidates is reused by every pick.
	candidates []candidate

	peers    map[string]*peer
	sequence uint64
}

// NewRouter returns a Router that has no record yet.
func NewRouter(clock func() time.Time, random *rand.Rand) *Router {
	return &Router{clock: clock, random: random, record: &Record{}, peers: map[string]*peer{}}
}

// Load switches to a linked record, keeping what is known of the targets that still lead to the same place.
func (r *Router) Load(record *Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	targets := make(map[string]*targetState, len(record.targets))
	r.byIndex = make([]*targetState, len(record.targets))
	for id, target := range record.targets {
		state := r.targets[id]
		if state == nil || state.cluster != target.Backend.Cluster {
			state = &targetState{cluster: target.Backend.Cluster}
		}
		if state.keyVersion != target.Backend.KeyVersion {
			// The pause was the old key's.
			state.keyVersion, state.pauses = target.Backend.KeyVersion, [numPauses]pause{}
		}
		targets[id], r.byIndex[target.Index] = state, state
	}
	models := make(map[Pattern]*modelState, len(record.Models))
	for _, model := range record.Models {
		if models[model.Name] = r.models[model.Name]; models[model.Name] == nil {
			models[model.Name] = newModelState()
		}
	}
	r.record, r.targets, r.models = record, targets, models
}

// stateOf also serves a request that began under an earlier record. A target that has since been removed
// gets a state that nobody else sees.
func (r *Router) stateOf(target *Target) *targetState {
	if r.record.Models[string(target.Model.Name)] == target.Model {
		return r.byIndex[target.Index]
	}
	if state := r.targets[target.ID]; state != nil && state.cluster == target.Backend.Cluster {
		return state
	}
	return &targetState{}
}

func (r *Router) modelStateOf(model *Model) *modelState {
	if state := r.models[model.Name]; state != nil {
		return state
	}
	return newModelState()
}

// Slot is one request's place in a target's count of requests in flight.
type Slot struct{ state *targetState }

func (s *targetState) occupy(now time.Time) Slot {
	s.inFlight++
	s.lastActive = now
	return Slot{s}
}

// Occupy counts a stream that is already running.
func (r *Router) Occupy(target *Target) Slot {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stateOf(target).occupy(r.clock())
}

// Release gives a slot up. Releasing it again does nothing.
func (r *Router) Release(slot *Slot) {
	if slot.state == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	slot.state.inFlight--
	slot.state = nil
}

// FirstToken notes that a stream has begun to answer.
func (r *Router) FirstToken(target *Target, endpoint llm.Endpoint, started time.Time) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.clock()
	took := now.Sub(started)
	state, model := r.stateOf(target), r.modelStateOf(target.Model)
	state.observe(firstToken, took.Seconds(), now)
	state.answered(endpoint, started, now)
	model.noteFirstToken(took)
	model.judge(took, target.Model.SLO.FirstToken)
	return took
}

// Settle learns from the end of an attempt, which any replica may have sent.
func (r *Router) Settle(target *Target, outcome *Outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stateOf(target).settle(outcome, r.clock())
	if outcome.Class == llm.Success && outcome.Endpoint.Streams() {
		model := r.modelStateOf(target.Model)
		model.judge(outcome.Took, target.Model.SLO.Total)
		if outcome.Usage.Output > 0 {
			model.noteOutput(outcome.Usage.Output)
		}
	}
}

// TargetStatus is one replica's view of a target.
type TargetStatus struct {
	Target *Target
	// InFlight counts this replica's requests, and FleetInFlight every replica's.
	InFlight, FleetInFlight int
	// FirstToken and TokenTime are zero until they are measured.
	FirstToken, TokenTime time.Duration
	Success               float64
	// Samples counts the outcomes behind Success, from every replica.
	Samples uint64
	// Share is the part of its usual traffic that the target gets: 0 while it is broken or paused.
	Share float64
}

// Status describes every target, by Target.Index.
func (r *Router) Status() []TargetStatus {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.clock()
	statuses := make([]TargetStatus, len(r.byIndex))
	for _, target := range r.record.targets {
		state := r.byIndex[target.Index]
		status := TargetStatus{
			Target: target, InFlight: state.inFlight, FleetInFlight: state.load(),
			FirstToken: seconds(state.estimates[firstToken].mean), TokenTime: seconds(state.estimates[tokenTime].mean),
			Success: state.success(now), Samples: state.estimates[failureRate].samples, Share: state.breaker.share(now),
		}
		if state.pauses[wholeTarget].active(now) || state.failsProbes(now) {
			status.Share = 0
		}
		statuses[target.Index] = status
	}
	return statuses
}

func seconds(value float64) time.Duration { return time.Duration(value * float64(time.Second)) }
