package config

import (
	"cmp"
	"strings"

	"tradewind/internal/placement"
)

// Pool is GPUs that the planner may use. Accelerator is in upper case, here and on deployments.
type Pool struct {
	placement.Pool
	Driver Driver
}

const (
	maxGPUs        = 1_000_000
	maxGPUsPerNode = 1024
)

var poolKind = object("pool",
	required("region", "Where the pool's GPUs are.",
		regionReference, func(p *Pool) *string { return &p.Region }),
	required("accelerator", "The kind of GPU, such as H100, in any letter case.",
		nameKind.then(func(_ *value, name *string) { *name = strings.ToUpper(*name) }), func(p *Pool) *string { return &p.Accelerator }),
	required("gpus", "How many GPUs the planner may use here.",
		integer(0, maxGPUs), func(p *Pool) *int { return &p.GPUs }),
	optional("gpus_per_node", "The GPUs in one machine. A replica never spans two.",
		integer(1, maxGPUsPerNode).orElse(8), func(p *Pool) *int { return &p.GPUsPerNode }),
	required("price_per_gpu_hour", "US dollars for one GPU for an hour; 0 for GPUs that are paid for anyway.",
		dollarsKind, func(p *Pool) *float64 { return &p.PricePerGPUHour }),
	optional("tier", "How reliably the pool keeps its GPUs.",
		tierKind.orElse(placement.OnDemand), func(p *Pool) *placement.Tier { return &p.Tier }),
	optional("failure_domain", "A name shared by the pools that fail together. Unset, it is the region.",
		nameKind, func(p *Pool) *string { return &p.Domain }),
	optional("driver", "How replicas are started and stopped here.",
		driverKind, func(p *Pool) *Driver { return &p.Driver }),
).then(func(v *value, p *Pool) {
	region := v.config.Regions[p.Region]
	p.Name, p.Scope, p.Compliance, p.Domain = v.label, region.Scope, region.Compliance, cmp.Or(p.Domain, p.Region)
})

var tierKind = enum("tier", placement.Tiers)

var poolsKind = mapOf(plainNames, poolKind).notEmpty("add a pool, or remove the section")
