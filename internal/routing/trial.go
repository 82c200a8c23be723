package routing

import "fmt"

// Policy is how a model chooses among its targets.
type Policy struct {
	Strategy Strategy `json:"strategy"`
	Tuning   Tuning   `json:"tuning"`
}

// Trial is another policy, which a share of a model's requests go by.
type Trial struct {
	Policy
	// ID names the canary, and Step is how often it has widened.
	ID    uint32  `json:"id"`
	Step  int     `json:"step"`
	Share float64 `json:"share"`

	// model is a copy of the model with this policy. Its targets are the original's, and so are their limits and health.
	model    *Model
	learnsAs Pattern
}

// Policy is the model's own.
func (m *Model) Policy() Policy { return Policy{m.Strategy, m.Tuning} }

// SetPolicy is for a record that no router has yet.
func (m *Model) SetPolicy(p Policy) { m.Strategy, m.Tuning = p.Strategy, p.Tuning }

// AnyTrial reports whether a canary runs on any model.
func (r *Record) AnyTrial() bool {
	for _, model := range r.Models {
		if model.Trial != nil {
			return true
		}
	}
	return false
}

// TrialOf is the trial of the model that serves a name, or nil.
func (r *Record) TrialOf(name string) *Trial {
	if model := r.findModel(name); model != nil {
		return model.Trial
	}
	return nil
}

func (r *Record) linkTrial(model *Model) {
	if trial := model.Trial; trial != nil {
		trial.model = new(*model)
		trial.model.SetPolicy(trial.Policy)
		// No model's name has a control character.
		trial.learnsAs = Pattern(fmt.Sprintf("%s\n%d", model.Name, trial.ID))
		r.onTrial[trial.learnsAs] = trial.model
	}
}

// arm is the model under the policy that a request goes by.
func (m *Model) arm(onTrial bool) *Model {
	if onTrial && m.Trial != nil && m.Trial.model != nil {
		return m.Trial.model
	}
	return m
}

// learnsAs names the model's state, in the router and in its reports.
func (m *Model) learnsAs() Pattern {
	if m.Trial != nil && m.Trial.model == m {
		return m.Trial.learnsAs
	}
	return m.Name
}

// modelOf is a target's model, under the policy that the request goes by.
func (a Access) modelOf(target *Target) *Model {
	return target.Model.arm(a.onTrial == target.Model.Name)
}

// loadTrials starts each new trial from a copy of what its model has learned. Strategies steer by how often their
// own requests miss the SLO, so with one state for both, each policy would make up for the other.
func (r *Router) loadTrials(record *Record, models map[Pattern]*modelState) {
	for name, model := range record.onTrial {
		if models[name] = r.models[name]; models[name] == nil {
			models[name] = new(*models[model.Name])
			models[name].pursuit.own = [numParts]Verdicts{}
		}
	}
}
