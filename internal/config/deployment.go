package config

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"tradewind/internal/placement"
	"tradewind/internal/routing"
)

// Deployment is a model server whose replicas the planner places in pools.
type Deployment struct {
	placement.Deployment
	// Backend says how every replica is called. Its URLs have ReplicaHost where a replica's address belongs,
	// and it has no Region.
	Backend Backend
}

// ReplicaHost stands for a replica's address. No such name resolves.
const ReplicaHost = "replica.invalid"

const maxReplicas = 100_000

var deploymentsKind = mapOf(plainNames, deploymentKind).notEmpty("add a deployment, or remove the section")

var deploymentKind = object("deployment", slices.Concat(placingFields, fieldsWithin(
	func(d *Deployment) *Backend { return &d.Backend },
	optional("base_path", "The path on each replica that stands in for the client's /v1.",
		convert(scalar("a path such as /v1", ofType("string"), parseBasePath), setURL).orElse("/v1"), whole[Backend]),
	apiKeyField, endpointsField, headersField, queryField, streamUsageField, probeField,
))...).then(func(v *value, d *Deployment) {
	d.Name = v.label
	checkKeyHeader(v, &d.Backend)
	if _, taken := v.config.Backends[d.Name]; taken {
		v.failf("a backend has the same name; rename one, since prices and reports go by it")
	}
	if spread := v.field("spread"); !v.field("replicas").isBroken() && d.Replicas > 0 && d.Spread > d.Replicas {
		spread.failf("%d replicas can't be in %d failure domains; lower spread", d.Replicas, d.Spread)
	}
}).then(checkNamedRegions)

var placingFields = []field[Deployment]{
	required("replicas", "How many replicas should run.",
		integer(0, maxReplicas), func(d *Deployment) *int { return &d.Replicas }),
	required("accelerators", "The GPUs that one replica needs on each accelerator that it can use, as in {H100: 4, A100: 8}.",
		mapOf(naming{fold: strings.ToUpper, check: checkName}, integer(1, maxGPUsPerNode)).notEmpty("add one, as in {H100: 8}"),
		func(d *Deployment) *map[string]int { return &d.Accelerators }),
	optional("priority", "Which deployments are placed first when not all fit.",
		enum("priority", routing.Priorities).orElse(routing.Normal), func(d *Deployment) *routing.Priority { return &d.Priority }),
	optional("scope", "The residency boundary that the replicas stay within.",
		scopeKind, func(d *Deployment) *routing.Scope { return &d.Scope }),
	optional("regions", "The only regions that may be used; unset allows all within the scope.",
		listOf(regionReference).notEmpty("list a region, or remove the field to allow all"), func(d *Deployment) *[]string { return &d.Regions }),
	optional("compliance", "The labels that a region must all have to hold a replica.",
		complianceKind, func(d *Deployment) *[]string { return &d.Compliance }),
	optional("tiers", "The tiers that may be used; unset allows all.",
		listOf(tierKind).notEmpty("list a tier, or remove the field to allow all"), func(d *Deployment) *[]placement.Tier { return &d.Tiers }),
	optional("min_off_spot", "The share of the replicas, from 0 to 1, that may not run on spot pools.",
		numberUpTo(1), func(d *Deployment) *float64 { return &d.MinOffSpot }),
	optional("max_price_per_gpu_hour", "The dearest pool that may be used, in US dollars.",
		guardrailKind, func(d *Deployment) *float64 { return &d.MaxPricePerGPUHour }),
	optional("max_price_per_hour", "The most that all the replicas together may cost, in US dollars.",
		guardrailKind, func(d *Deployment) *float64 { return &d.MaxPricePerHour }),
	optional("spread", "The least number of failure domains. Unset, it is two where that leaves no replica unplaced.",
		integer(1, maxReplicas), func(d *Deployment) *int { return &d.Spread }),
	optional("demand", "The relative traffic from each region, as in {us-virginia: 3, eu-frankfurt: 1}. Unset, distance does not count.",
		byRegion(numberUpTo(maxAmount)), func(d *Deployment) *map[string]float64 { return &d.Demand }),
}

// guardrailKind has no 0, which could be read as either "only what is free" or "no limit".
var guardrailKind = dollarsKind.then(func(v *value, dollars *float64) {
	if *dollars == 0 && !v.broken {
		v.failf("must be above 0; remove the field for no limit")
	}
})

func parseBasePath(text string) (*url.URL, error) {
	if !strings.HasPrefix(text, "/") {
		return nil, errors.New("expected a path such as /v1; the pool's driver gives each replica's address")
	}
	return parseBaseURL("http://" + ReplicaHost + text)
}

// checkNamedRegions refuses a region that the deployment's other limits rule out, since one of the two is a slip.
func checkNamedRegions(v *value, d *Deployment) {
	for i, written := range v.field("regions").each() {
		if !written.broken && !v.top.field("regions").isBroken() && !v.config.Regions[d.Regions[i]].within(d.Scope, d.Compliance) {
			written.failf("region %s is outside this deployment's scope or lacks its compliance labels; remove it, or change them", quote(d.Regions[i]))
		}
	}
}

var deploymentReference = nameKind.then(func(v *value, name *string) {
	if _, known := v.config.Deployments[*name]; !known && !v.broken && !v.sectionUnread("deployments", len(v.config.Deployments)) {
		v.failf("unknown deployment %s; %s", quote(*name), adviseDeclared(v.reader, *name, "deployments", v.config.Deployments))
	}
})
