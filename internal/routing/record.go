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
	// Statement is what has been spent of the budgets.
	Statement Statement `json:"statement"`

	patterns  []*Model
	onTrial   map[Pattern]*Model
	targets   map[string]*Target
	anyLacks  bool
	anyBudget bool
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
	Limits     Limits `json:"limits"`
	// Replicas counts the discovered addresses, or a shard's ready replicas. It is 0 for any other backend.
	Replicas int    `json:"replicas,omitempty"`
	Shard    *Shard `json:"shard,omitempty"`

	// Disabled and Drain are the operator's overrides.
	Disabled bool   `json:"disabled,omitempty"`
	Drain    *Drain `json:"drain,omitempty"`
}

// Model is a name or pattern that clients ask for.
type Model struct {
	Name     Pattern   `json:"-"`
	Strategy Strategy  `json:"strategy"`
	Tuning   Tuning    `json:"tuning"`
	SLO      SLO       `json:"slo"`
	Timeouts Timeouts  `json:"timeouts"`
	Targets  []*Target `json:"targets"`
	// Fallback is the exact name of another model, or empty.
	Fallback string `json:"fallback,omitempty"`
	// Trial is set while a canary runs.
	Trial  *Trial `json:"trial,omitempty"`
	Budget Budget `json:"budget,omitzero"`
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
	// MaxConcurrency is for each replica, and Context is in tokens. Zero says nothing.
	MaxConcurrency int           `json:"max_concurrency,omitempty"`
	Context        int           `json:"context,omitempty"`
	Lacks          []llm.Feature `json:"lacks,omitempty"`
	// TimedPrices replace Price in their hours.
	TimedPrices []TimedPrice `json:"timed_prices,omitempty"`

	ID      string   `json:"-"`
	Backend *Backend `json:"-"`
	Model   *Model   `json:"-"`
	// Index numbers the record's targets from 0.
	Index int `json:"-"`
	// DeploymentReplicas counts the ready replicas of a shard and its siblings, and family is the first of those shards.
	DeploymentReplicas int `json:"-"`
	family             *Target

	quotedName []byte
}

// QuotedNameFor is the model's name at the backend as a JSON string, for a client that asked for the model asked.
// It is nil where the client's name passes through.
func (t *Target) QuotedNameFor(asked *Model) []byte {
	if t.BackendModel == "" && t.Model.Name == asked.Name {
		return nil
	}
	return t.quotedName
}

func (t *Target) inService() bool {
	return !t.Backend.Disabled && t.Backend.Cluster != "" && !t.Backend.isEmptyShard()
}

// Tenant is a caller's boundary.
type Tenant struct {
	Access
	AnyGateway bool     `json:"any_gateway"`
	Limits     Limits   `json:"limits"`
	Priority   Priority `json:"priority"`
	Budget     Budget   `json:"budget,omitzero"`
}

// Link fills in the fields that are derived from the others. It must be called once, before any other method.
func (r *Record) Link() {
	r.onTrial = map[Pattern]*Model{}
	r.targets, r.anyBudget = map[string]*Target{}, len(r.Budgets()) > 0
	for _, name := range slices.Sorted(maps.Keys(r.Models)) {
		model := r.Models[name]
		if model.Name = Pattern(name); !model.Name.Exact() {
			r.patterns = append(r.patterns, model)
		}
		r.linkTrial(model)
		for _, target := range model.Targets {
			target.ID = TargetID(name, target.BackendName, target.BackendModel)
			target.Backend, target.Model, target.Index = r.Backends[target.BackendName], model, len(r.targets)
			target.quotedName = llm.Quote(cmp.Or(target.BackendModel, name))
			r.targets[target.ID], r.anyLacks = target, r.anyLacks || len(target.Lacks) > 0
		}
		linkShards(model)
	}
	slices.SortStableFunc(r.patterns, func(a, b *Model) int { return cmp.Compare(len(b.Name), len(a.Name)) })
}

// Patterns lists the models that are patterns, the longest and so most specific first.
func (r *Record) Patterns() []*Model { return r.patterns }

// Targets maps ids to targets. The caller must not change it.
func (r *Record) Targets() map[string]*Target { return r.targets }

// AnyLacks reports whether it matters what features a request needs.
func (r *Record) AnyLacks() bool { return r.anyLacks }

// HasChoice reports whether more than one backend might serve a model name.
func (r *Record) HasChoice(name string) bool {
	model := r.findModel(name)
	return model != nil && (len(model.Targets) > 1 || model.Fallback != "")
}

// FallbackOf is the model that answers when all of model's targets are down, if access allows one.
func (r *Record) FallbackOf(model *Model, access Access) *Model {
	if model.Fallback == "" || !access.AllowsModel(model.Fallback) {
		return nil
	}
	return r.Models[model.Fallback]
}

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
