// Package placement decides how many replicas of each deployment run in each pool. It is pure: the same
// Problem always gives the same Plan.
package placement

import (
	"math"
	"time"

	"tradewind/internal/routing"
)

// Tier says how reliably a pool keeps its GPUs.
type Tier string

// The tiers, from the most reliable to the least.
const (
	Reserved Tier = "reserved"
	OnDemand Tier = "on-demand"
	Spot     Tier = "spot"
)

// Tiers lists every tier.
var Tiers = []Tier{Reserved, OnDemand, Spot}

// Pool is GPUs of one kind at one price in one region.
type Pool struct {
	Name, Region string
	// Scope and Compliance are the region's.
	Scope      routing.Scope
	Compliance []string
	// Domain names what the pool fails together with.
	Domain            string
	Accelerator       string
	GPUs, GPUsPerNode int
	PricePerGPUHour   float64
	Tier              Tier
}

// Deployment is a number of like replicas, and the limits on where they run. A zero limit sets none.
type Deployment struct {
	Name     string
	Replicas int
	// Priority orders deployments when not all fit. Zero is normal.
	Priority routing.Priority
	// Accelerators holds the GPUs that one replica needs, for each accelerator that it can run on.
	Accelerators map[string]int

	Scope      routing.Scope
	Regions    []string
	Compliance []string
	Tiers      []Tier

	MaxPricePerGPUHour, MaxPricePerHour float64
	// MinOffSpot is the share of Replicas that may not run on spot pools.
	MinOffSpot float64
	// Spread is the least number of failure domains: one replica is held back for each that is missing.
	// Zero asks for two where that leaves no replica unplaced.
	Spread int

	// Demand holds the relative traffic from each region.
	Demand map[string]float64
}

// MaxOnSpot is how many replicas may run on spot pools.
func (d *Deployment) MaxOnSpot() int {
	return d.Replicas - int(math.Ceil(d.MinOffSpot*float64(d.Replicas)-1e-9))
}

// Quota bounds the GPUs in use, over all deployments.
type Quota struct {
	// GPUs is nil for no bound.
	GPUs    *int
	Regions map[string]int
}

// Weights say what a plan pays to be near its demand and to leave replicas where they run.
type Weights struct {
	// RTT raises a replica's price by this share for each millisecond of round trip.
	RTT float64
	// Move is the share of its hourly price that it costs to take a replica from its pool.
	Move float64
}

// DefaultWeights are 0.2% a millisecond and a quarter of an hour.
var DefaultWeights = Weights{RTT: 0.002, Move: 0.25}

// Counts holds numbers of replicas by deployment, and then by pool.
type Counts map[string]map[string]int

// Set records a count, zero included.
func (c Counts) Set(deployment, pool string, replicas int) {
	if c[deployment] == nil {
		c[deployment] = map[string]int{}
	}
	c[deployment][pool] = replicas
}

// Total is a deployment's replicas over all pools.
func (c Counts) Total(deployment string) (replicas int) {
	for _, n := range c[deployment] {
		replicas += n
	}
	return replicas
}

// Problem is all that a plan depends on. Names are unique among pools and among deployments.
type Problem struct {
	Pools       []Pool
	Deployments []Deployment
	Quota       Quota
	Weights     Weights
	// RTT is the round trip between two regions. It is needed only where a deployment has Demand.
	RTT func(a, b string) time.Duration

	// Current is what runs. It may break any limit, and name pools and deployments that are gone.
	Current Counts
	// Lost holds the pools that can run nothing for now.
	Lost map[string]bool
	// Caps holds the most replicas that a deployment may have in a pool where some are stuck or were pre-empted.
	// An entry of zero bans the pool for that deployment.
	Caps Counts
}

// Footprint is how many of the pool's GPUs a replica keeps from others, or zero if no node holds it. Replicas
// take equal parts of a node, so one of 3 GPUs takes half of a node of 8.
func (p *Pool) Footprint(gpus int) int {
	for part := gpus; part > 0 && part <= p.GPUsPerNode; part++ {
		if p.GPUsPerNode%part == 0 {
			return part
		}
	}
	return 0
}

// HourlyPrice is what one replica of a deployment costs in the pool.
func (p *Pool) HourlyPrice(d *Deployment) float64 {
	return float64(d.Accelerators[p.Accelerator]) * p.PricePerGPUHour
}
