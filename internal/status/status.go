// Package status puts together how the fleet stands, as one xds replica sees it.
package status

import (
	"strings"

	"tradewind/internal/inquiry"
	"tradewind/internal/overrides"
	"tradewind/internal/routing"
	"tradewind/xds"
)

// Status is the answer of the status call.
type Status struct {
	// Region is the gateway region whose latencies, failures and probes are shown. Load and pauses are the fleet's.
	Region string `json:"region"`
	// Blind says why no extproc's reports are seen. Then Targets show only the probes and the overrides.
	Blind    string    `json:"blind,omitempty"`
	Redis    Redis     `json:"redis"`
	Extprocs []Extproc `json:"extprocs"`
	// Unreported are connected to this replica, but have no report in the store.
	Unreported []inquiry.Extproc    `json:"unreported_extprocs,omitempty"`
	Targets    []Target             `json:"targets"`
	Overrides  []overrides.Override `json:"overrides"`
	xds.Status
}

// Redis is how the latest read of it went.
type Redis struct {
	Configured bool   `json:"configured"`
	Reachable  bool   `json:"reachable"`
	Error      string `json:"error,omitempty"`
}

// Extproc is a replica that has a report in the store.
type Extproc struct {
	Name   string `json:"name"`
	Region string `json:"region"`
	// Age is the time since its report last changed. Once it is Silent, its load is no longer counted.
	Age    float64 `json:"age_seconds"`
	Silent bool    `json:"silent"`
	// Connected says that this xds replica can ask it about a request.
	Connected bool `json:"connected"`
}

// Target is one model on one backend. See routing.TargetStatus for the figures.
type Target struct {
	Model        string            `json:"model"`
	Backend      string            `json:"backend"`
	BackendModel string            `json:"backend_model,omitempty"`
	Condition    routing.Condition `json:"condition"`
	Reason       string            `json:"reason,omitempty"`
	Remaining    float64           `json:"remaining_seconds,omitempty"`
	Weight       int               `json:"weight"`
	InFlight     int               `json:"in_flight"`
	Limit        int               `json:"limit,omitempty"`
	FirstToken   float64           `json:"first_token_seconds,omitempty"`
	TokenTime    float64           `json:"token_seconds,omitempty"`
	Success      float64           `json:"success"`
	Samples      uint64            `json:"samples"`
	Share        float64           `json:"share"`
	Moved        float64           `json:"moved"`
	Probe        *Probe            `json:"probe,omitempty"`
	Queue        *Queue            `json:"queue,omitempty"`

	Strategy routing.Strategy `json:"strategy"`
	// SLOFirstToken is the model's.
	SLOFirstToken float64       `json:"slo_first_token_seconds,omitempty"`
	Region        string        `json:"region,omitempty"`
	Scope         routing.Scope `json:"scope"`
	// Deployment and Pool are a shard's. Replicas counts its ready ones, or a backend's discovered addresses.
	Deployment string `json:"deployment,omitempty"`
	Pool       string `json:"pool,omitempty"`
	Replicas   int    `json:"replicas,omitempty"`
	Price      Price  `json:"price"`
	// Rate counts the region's attempts that it answered or failed lately, and TrafficShare is its part of its model's.
	Rate         float64 `json:"requests_per_second"`
	TrafficShare float64 `json:"traffic_share"`
	// PlannedShare is what TrafficShare should be by the weights or the plan. It is left out where neither says.
	PlannedShare *float64 `json:"planned_share,omitempty"`
}

// Price is a target's at this time of day, in USD per million tokens.
type Price struct {
	Input  float64 `json:"input"`
	Output float64 `json:"output"`
}

// Why is the target's Reason in words. A pause's is a failure class, spelled as in the metrics.
func (t *Target) Why() string {
	if t.Condition == routing.Paused {
		return strings.ReplaceAll(t.Reason, "_", " ")
	}
	return t.Reason
}

// Probe is the backend's latest health probe.
type Probe struct {
	Age     float64 `json:"age_seconds"`
	Problem string  `json:"problem,omitempty"`
}

// Queue is the latest reading of the backend's own queue.
type Queue struct {
	Age     float64 `json:"age_seconds"`
	Waiting int     `json:"waiting"`
	Running int     `json:"running"`
}

// Override finds the backend's disable or drain.
func (s *Status) Override(kind overrides.Kind, backend string) (overrides.Override, bool) {
	for _, o := range s.Overrides {
		if o.Kind == kind && o.Backend == backend {
			return o, true
		}
	}
	return overrides.Override{}, false
}
