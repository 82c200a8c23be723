package config

import (
	"maps"
	"slices"

	"tradewind/internal/placement"
)

// Placement holds what the planner applies to all deployments.
type Placement struct {
	Quota   placement.Quota
	Weights placement.Weights
}

var placementKind = object("placement",
	optional("quota", "The most GPUs in use, over all deployments.",
		object("quota",
			optional("gpus", "The most in all regions together.",
				pointerTo(integer(0, maxGPUs)), func(q *placement.Quota) **int { return &q.GPUs }),
			optional("regions", "The most in each region, as in {us-virginia: 64}.",
				byRegion(integer(0, maxGPUs)), func(q *placement.Quota) *map[string]int { return &q.Regions }),
		), func(p *Placement) *placement.Quota { return &p.Quota }),
	optional("rtt_weight", "The share by which each millisecond of round trip from a deployment's demand raises a pool's price.",
		numberUpTo(1).orElse(placement.DefaultWeights.RTT), func(p *Placement) *float64 { return &p.Weights.RTT }),
	optional("move_weight", "The share of a replica's hourly price that moving it must save.",
		numberUpTo(1000).orElse(placement.DefaultWeights.Move), func(p *Placement) *float64 { return &p.Weights.Move }),
)

// PlacementProblem is what the file asks of the planner, in order of name, with nothing running yet.
func (c *Config) PlacementProblem() placement.Problem {
	problem := placement.Problem{Quota: c.Placement.Quota, Weights: c.Placement.Weights, RTT: c.RTT}
	for _, name := range slices.Sorted(maps.Keys(c.Pools)) {
		problem.Pools = append(problem.Pools, c.Pools[name].Pool)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Deployments)) {
		problem.Deployments = append(problem.Deployments, c.Deployments[name].Deployment)
	}
	return problem
}

// checkSomethingServes runs last, so that a misspelt section counts as present.
func checkSomethingServes(v *value, _ *Config) {
	switch {
	case !v.isMapping():
	case !v.has("backends") && !v.has("deployments"):
		v.failf(`backends is missing. The providers and inference servers by name, as in {local: {url: "http://127.0.0.1:11434/v1"}}.`)
	case v.has("deployments") && !v.has("pools"):
		v.field("deployments").failf("there are no pools to place them in; add pools, as in " +
			"{NAME: {region: REGION, accelerator: H100, gpus: 8, price_per_gpu_hour: 2.5}}")
	}
}
