// Package overrides holds what an operator has laid over the config: disables, drains and weights.
package overrides

import (
	"cmp"
	"slices"
	"time"

	"tradewind/internal/routing"
)

// Kind is what an override does.
type Kind string

// The kinds. A backend can have one of each, and a weight for each model besides.
const (
	Disable Kind = "disable"
	Drain   Kind = "drain"
	Weight  Kind = "weight"
	// progress is how far a drain has come. It is an entry of its own, so that a replica that has yet to hear of
	// an enable can't bring the drain back by noting its progress.
	progress Kind = "progress"
)

// Override is one order in force.
type Override struct {
	Kind    Kind   `json:"kind"`
	Backend string `json:"backend"`
	// Model is empty for all of the backend's models.
	Model string    `json:"model,omitempty"`
	Since time.Time `json:"since"`
	// Until is zero for a disable that does not end by itself.
	Until  time.Time      `json:"until,omitzero"`
	Drain  *routing.Drain `json:"drain,omitempty"`
	Weight *int           `json:"weight,omitempty"`
}

func (o Override) key() string { return string(o.Kind) + "/" + o.Backend + "/" + o.Model }

func keyOf(kind Kind, backend string) string { return Override{Kind: kind, Backend: backend}.key() }

// inForce sorts a backend's weight ahead of its models' weights, which therefore win.
func inForce(entries map[string]Override, now time.Time) []Override {
	list := []Override{}
	for _, o := range entries {
		if o.Kind == progress || !o.Until.IsZero() && !now.Before(o.Until) {
			continue
		}
		if noted := entries[keyOf(progress, o.Backend)].Drain; o.Drain != nil && noted != nil && noted.ID == o.Drain.ID {
			o.Drain = &routing.Drain{ID: noted.ID, Rate: o.Drain.Rate, Moved: noted.Moved}
		}
		list = append(list, o)
	}
	slices.SortFunc(list, func(a, b Override) int {
		return cmp.Or(cmp.Compare(a.Backend, b.Backend), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Model, b.Model))
	})
	return list
}

// apply passes over a backend that has left the config, so its overrides hold again if it comes back.
func apply(list []Override, record *routing.Record) *routing.Record {
	for _, o := range list {
		switch backend := record.Backends[o.Backend]; {
		case backend == nil:
		case o.Kind == Disable:
			backend.Disabled = true
		case o.Kind == Drain:
			backend.Drain = o.Drain
		case o.Weight != nil:
			for _, target := range o.targetsIn(record) {
				target.Weight = *o.Weight
			}
		}
	}
	return record
}

func (o Override) targetsIn(record *routing.Record) (targets []*routing.Target) {
	for _, target := range record.Targets() {
		if target.BackendName == o.Backend && (o.Model == "" || o.Model == string(target.Model.Name)) {
			targets = append(targets, target)
		}
	}
	return targets
}
