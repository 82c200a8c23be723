package config

import (
	"cmp"
	"slices"
	"time"

	"tradewind/internal/routing"
)

// The round trips between regions for which the file gives none.
const (
	rttWithinScope = 30 * time.Millisecond
	rttElsewhere   = 120 * time.Millisecond
)

// RTT is the round trip between two regions. A figure that only one of them gives holds both ways.
func (c *Config) RTT(a, b string) time.Duration {
	from, to := c.Regions[a], c.Regions[b]
	switch given := cmp.Or(from.RTT[b], to.RTT[a]); {
	case given > 0 || a == b:
		return given
	case from.Scope == to.Scope && cmp.Or(from.Scope, routing.Global) != routing.Global:
		return rttWithinScope
	}
	return rttElsewhere
}

// within reports whether the region lies in a scope and has all the labels.
func (r Region) within(scope routing.Scope, compliance []string) bool {
	return scope.Contains(cmp.Or(r.Scope, routing.Global)) &&
		!slices.ContainsFunc(compliance, func(label string) bool { return !slices.Contains(r.Compliance, label) })
}

var regionsKind = mapOf(plainNames, regionKind).
	notEmpty("declare a region, or remove the section").
	then(func(v *value, regions *map[string]Region) {
		v.regionsDeclared = len(*regions) > 0
		// A region may name one that is declared after it.
		for _, region := range v.each() {
			referToRegions(region.field("rtt"))
		}
	}).then(checkSteering)

var regionKind = object("region",
	optional("scope", "The residency boundary that the region lies within.",
		scopeKind, func(r *Region) *routing.Scope { return &r.Scope }),
	optional("compliance", "The labels that the region meets, such as gdpr.",
		complianceKind, func(r *Region) *[]string { return &r.Compliance }),
	optional("rtt", "The round trips to other regions, as in {eu-frankfurt: 90ms}. Unset, they are 30ms within a scope, and else 120ms.",
		mapOf(plainNames, durationKind), func(r *Region) *map[string]time.Duration { return &r.RTT }),
	optional("gateway", "What differs for the gateway in this region.",
		object("region gateway",
			optional("extproc", "Replaces gateway.extproc for the Envoys of this region.",
				extprocKind, func(r *Region) *[]string { return &r.Extproc }),
			optional("dns", "What `tradewind dns` needs to know of this region.",
				steeringKind, func(r *Region) *Steering { return &r.DNS }),
		), whole[Region]),
)

// regionReference is the name of a region. In a file that declares none, using a name creates it in
// scope GLOBAL, where it serves no restricted request.
var regionReference = nameKind.then(func(v *value, name *string) {
	if !v.broken {
		referToRegion(v, *name)
	}
})

// byRegion is a mapping whose keys refer to regions.
func byRegion[T any](item kind[T]) kind[map[string]T] {
	return mapOf(plainNames, item).then(func(v *value, _ *map[string]T) { referToRegions(v) })
}

func referToRegions(mapping *value) {
	for _, entry := range mapping.each() {
		if checkName(entry.label) == nil {
			referToRegion(entry, entry.label)
		}
	}
}

func referToRegion(v *value, name string) {
	regions := &v.config.Regions
	if _, known := (*regions)[name]; known {
		return
	}
	if v.regionsDeclared {
		v.failf("unknown region %s; %s", quote(name), adviseDeclared(v.reader, name, "regions", *regions))
		return
	}
	if *regions == nil {
		*regions = map[string]Region{}
	}
	(*regions)[name] = regionKind.fresh()
}
