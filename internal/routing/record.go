// Package routing decides where each attempt goes. It does no I/O, and is given its clock and randomness.
package routing

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"tradewind/internal/llm"
)

// Record is all that the extprocs of one gateway region need to know. It holds no secret.
type Record struct {
	Fleet  string `json:"fleet"`
	Region string `json:"region"`
	// Scope is where the gateway itself lies.
	Scope    Scope               `json:"scope"`
	Attempts int                 `json:"attempts"`
	Backends map[string]*Backend `json:"backends"`
	Models   map[string]*Model   `json:"models"`
	// Tenants is empty when the gateway serves anyone who can reach it.
	Tenants map[string]*Tenant `json:"tenants"`

	patterns []*Model
	targets  map[string]*Target
}

// Backend is a place that requests can be sent to.
type Backend struct {
	// Cluster is empty while Envoy has refused it.
	Cluster    string          `json:"cluster"`
	BasePath   string          `json:"base_path"`
	Region     string          `json:"region"`
	Scope      Scope           `json:"scope"`
	Compliance []string        `json:"compliance"`
	Endpoints  llm.EndpointSet `json:"endpoints"`
	// StreamUsage lets the gateway ask for token counts on streams.
	StreamUsage bool `json:"stream_usage"`
	// KeyVersion changes with the key, and is too short to reveal it.
	KeyVersion uint16 `json:"key_version"`
}

// Model is a name or pattern that clients ask for.
type Model struct {
	Name     Pattern   `json:"-"`
	Strategy Strategy  `json:"strategy"`
	Tuning   Tuning    `json:"tuning"`
	SLO      SLO       `json:"slo"`
	Timeouts Timeouts  `json:"timeouts"`
	Targets  []*Target `json:"targets"`
}

// Silence is the longest that a stream may send nothing. Envoy can't tell the wait for the first token
// from a later pause, so it is never shorter than that wait.
func (m *Model) Silence() time.Duration { return max(m.Timeouts.Idle, m.Timeouts.FirstToken) }

// Target is one model on one backend.
type Target struct {
	BackendName string `json:"backend"`
	// BackendModel is empty when the client's name passes through.
	BackendModel string `json:"model"`
	Price        Price  `json:"price"`
	Weight       int    `json:"weight"`

	ID      string   `json:"-"`
	Backend *Backend `json:"-"`
	Model   *Model   `json:"-"`
	// Index numbers the record's targets from 0, so that callers can keep their own tables.
	Index int `json:"-"`
}

// Tenant is a caller's boundary.
type Tenant struct {
	Access
	AnyGateway bool `json:"any_gateway"`
}

// Link fills in the fields that are derived from the others. It must be called once, before any other method.
func (r *Record) Link() {
	r.targets = map[string]*Target{}
	for _, name := range slices.Sorted(maps.Keys(r.Models)) {
		model := r.Models[name]
		if model.Name = Pattern(name); !model.Name.Exact() {
			r.patterns = append(r.patterns, model)
		}
		for _, target := range model.Targets {
			target.ID = TargetID(name, target.BackendName, target.BackendModel)
			target.Backend, target.Model, target.Index = r.Backends[target.BackendName], model, len(r.targets)
			r.targets[target.ID] = target
		}
	}
	slices.SortStableFunc(r.patterns, func(a, b *Model) int { return cmp.Compare(len(b.Name), len(a.Name)) })
}

// Patterns lists the models that are patterns, the longest and so most specific first.
func (r *Record) Patterns() []*Model { return r.patterns }

// Targets maps ids to targets. The caller must not change it.
func (r *Record) Targets() map[string]*Target { return r.targets }

// findModel prefers an exact name to any pattern.
func (r *Record) findModel(name string) *Model {
	if model := r.Models[name]; model != nil && model.Name.Exact() {
		return model
	}
	for _, model := range r.patterns {
		if model.Name.Matches(name) {
			return model
		}
	}
	return nil
}
