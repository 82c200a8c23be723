// Package fleet makes the pools run what the planner asks for, and tells xds which replicas are ready.
//
// The lease holder works in passes: it takes in what its visits to the pools saw, plans if anything that a plan
// depends on has changed, decides each replica's next phase, and saves that. Only what has been saved is acted on.
package fleet

import (
	"iter"
	"maps"
	"slices"
	"time"

	"tradewind/internal/config"
	"tradewind/internal/placement"
)

const (
	stateName   = "plan"
	stateFormat = 1
)

// Phase is where a replica stands.
type Phase string

// The phases. Only a Ready replica gets requests, unless its deployment has none.
const (
	Starting Phase = "starting"
	Ready    Phase = "ready"
	// Failing was ready, and keeps its place in the plan for a while. Lost has given it up, but may yet come back.
	Failing  Phase = "failing"
	Lost     Phase = "lost"
	Draining Phase = "draining"
	Stopping Phase = "stopping"
)

var phases = []Phase{Starting, Ready, Failing, Lost, Draining, Stopping}

// placed are the phases in which a replica fills a place in the plan.
var placed = []Phase{Starting, Ready, Failing}

// Replica is one model server, from the decision to start it until it is known to be gone.
type Replica struct {
	Name    string    `json:"name"`
	Phase   Phase     `json:"phase"`
	Since   time.Time `json:"since"`
	Address string    `json:"address,omitempty"`
	// Instance is what the driver calls it, such as a pod's name. It is empty while the driver has nothing to show.
	Instance string `json:"instance,omitempty"`
	// Reason says why it is in this phase, and Problem why it has not moved on.
	Reason  string `json:"reason,omitempty"`
	Problem string `json:"problem,omitempty"`
}

type replica struct {
	Replica
	// Term is the one that decided to start it. Any other term can't know how far that start came.
	Term string `json:"term,omitempty"`
	// Replacing says that its instance was ready and went away, so that room for the next should be at hand.
	Replacing bool `json:"replacing,omitempty"`
}

func (r *replica) in(phases ...Phase) bool { return slices.Contains(phases, r.Phase) }

func (r *replica) enter(phase Phase, now time.Time, reason string) {
	r.Phase, r.Since, r.Reason, r.Problem, r.Replacing = phase, now, reason, "", false
}

// site is all that it takes to reach a pool. Each shard keeps a copy, which outlives the pool's entry in the config.
type site struct {
	Pool        string        `json:"pool"`
	Region      string        `json:"region"`
	Accelerator string        `json:"accelerator"`
	Driver      config.Driver `json:"driver"`
}

func siteOf(pool config.Pool) site {
	return site{pool.Name, pool.Region, pool.Accelerator, pool.Driver}
}

// place is the part of a site that running replicas can't follow when it is edited.
type place struct {
	pool, region, driver                     string
	kubeconfig, context, namespace, workload string
}

func (s site) place() place {
	p := place{pool: s.Pool, region: s.Region, driver: s.Driver.Name()}
	if k := s.Driver.Kubernetes; k != nil {
		p.kubeconfig, p.context, p.namespace, p.workload = k.Kubeconfig, k.Context, k.Namespace, k.Workload
	}
	return p
}

// shard is one deployment in one pool.
type shard struct {
	site
	Deployment string `json:"deployment"`
	// GPUs, Footprint and HourlyPrice are one replica's.
	GPUs        int       `json:"gpus"`
	Footprint   int       `json:"footprint"`
	HourlyPrice float64   `json:"hourly_price"`
	Planned     int       `json:"planned"`
	Replicas    []replica `json:"replicas,omitempty"`
	Ban         ban       `json:"ban,omitzero"`
	// Problem is the driver's latest error.
	Problem string `json:"problem,omitempty"`
}

func (s *shard) key() string { return s.Deployment + "@" + s.Pool }

// keyOf tells a replica from those of other shards, where an adopted one may have the same name.
func (s *shard) keyOf(replica string) string { return s.key() + "/" + replica }

func (s *shard) holds(i *instance) bool {
	return slices.ContainsFunc(s.Replicas, func(r replica) bool { return r.Instance == i.id && r.Address == i.address })
}

func (s *shard) count(phases ...Phase) (n int) {
	for range s.each(phases...) {
		n++
	}
	return n
}

// each starts from the newest, which is the one to give up first.
func (s *shard) each(phases ...Phase) iter.Seq[*replica] {
	return func(yield func(*replica) bool) {
		for i := len(s.Replicas) - 1; i >= 0; i-- {
			if s.Replicas[i].in(phases...) && !yield(&s.Replicas[i]) {
				return
			}
		}
	}
}

// deployment is saved as a whole, so that no crash leaves half of a move.
type deployment struct {
	// Shards is keyed by pool.
	Shards    map[string]*shard    `json:"shards"`
	Shortfall *placement.Shortfall `json:"shortfall,omitempty"`
}

func (d deployment) count(phases ...Phase) (n int) {
	for _, s := range d.Shards {
		n += s.count(phases...)
	}
	return n
}

func (d deployment) planned() (n int) {
	for _, s := range d.Shards {
		n += s.Planned
	}
	return n
}

// state is keyed by deployment.
type state map[string]deployment

func (st state) clone() state {
	copied := make(state, len(st))
	for name, d := range st {
		shards := make(map[string]*shard, len(d.Shards))
		for pool, s := range d.Shards {
			shards[pool] = new(*s)
			shards[pool].Replicas = slices.Clone(s.Replicas)
		}
		copied[name] = deployment{shards, d.Shortfall}
	}
	return copied
}

// shards are in order of deployment and pool.
func (st state) shards() (all []*shard) {
	for _, d := range inOrder(st) {
		all = append(all, inOrder(d.Shards)...)
	}
	return all
}

// counts is what the planner takes to be running.
func (st state) counts() placement.Counts {
	counts := placement.Counts{}
	for _, s := range st.shards() {
		if n := s.count(placed...); n > 0 {
			counts.Set(s.Deployment, s.Pool, n)
		}
	}
	return counts
}

func inOrder[M ~map[string]V, V any](m M) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}
