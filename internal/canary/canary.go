// Package canary tries a new policy on a share of a model's traffic, and widens or ends the trial by its results.
package canary

import (
	"time"

	"tradewind/internal/routing"
)

// State is how far a canary has come.
type State string

// The states. Only Running has two arms.
const (
	Running    State = "running"
	Completed  State = "completed"
	RolledBack State = "rolled back"
	Aborted    State = "aborted"
	// Ended is a canary that an edit of the config has overtaken.
	Ended State = "ended"
)

// Canary is the latest trial of one model.
type Canary struct {
	// ID also shuffles the sessions, so that the same ones don't go first in every canary.
	ID    uint32 `json:"id"`
	Model string `json:"model"`
	// Configured is what the config said at the start. Old differs from it after an earlier canary has completed.
	Configured routing.Policy `json:"configured"`
	Old        routing.Policy `json:"old"`
	New        routing.Policy `json:"new"`
	Plan

	State  State  `json:"state"`
	Reason string `json:"reason,omitempty"`
	// Step indexes Steps. Since is when that step began, or when the canary stopped running.
	Step  int       `json:"step"`
	Since time.Time `json:"since"`
	// Figures are those of the step that the verdict was reached on, or in a Status, of the step that is running.
	Figures *Comparison `json:"figures,omitempty"`
}

// Plan is how a canary widens.
type Plan struct {
	// Steps are percentages of the traffic.
	Steps       []float64 `json:"steps"`
	StepSeconds float64   `json:"step_seconds"`
	// MinRequests is for each arm in each step.
	MinRequests int `json:"min_requests"`
}

// StepTime is the least that a step lasts.
func (p Plan) StepTime() time.Duration { return time.Duration(p.StepSeconds * float64(time.Second)) }

// InForce is the policy of the traffic that is not on trial.
func (c *Canary) InForce() routing.Policy {
	if c.State == Completed {
		return c.New
	}
	return c.Old
}

// overridesConfig reports whether any traffic goes by another policy than the config's.
func (c *Canary) overridesConfig() bool { return c.State == Running || c.InForce() != c.Configured }

func (c *Canary) trial() *routing.Trial {
	return &routing.Trial{Policy: c.New, ID: c.ID, Step: c.Step, Share: c.Steps[c.Step] / 100}
}

func (c *Canary) round() round { return roundOf(c.trial()) }

func (c *Canary) stop(state State, reason string, now time.Time) {
	c.State, c.Reason, c.Since = state, reason, now.UTC()
}

// yieldToConfig also withdraws what an earlier canary left in force.
func (c *Canary) yieldToConfig(state State, reason string, now time.Time) {
	if c.State != Running {
		c.Figures = nil // They explain a verdict that no longer stands.
	}
	c.Old = c.Configured
	c.stop(state, reason, now)
}

// applyTo leaves alone a model whose policy has been edited, so the edit wins even before that is noted.
func (c *Canary) applyTo(record *routing.Record) {
	model := record.Models[c.Model]
	if model == nil || model.Policy() != c.Configured {
		return
	}
	model.SetPolicy(c.InForce())
	if c.State == Running {
		model.Trial = c.trial()
	}
}
