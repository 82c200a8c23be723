package config

import "tradewind/internal/routing"

var regionsKind = mapOf(plainNames, regionKind).
	notEmpty("declare a region, or remove the section").
	then(func(v *value, regions *map[string]Region) { v.regionsDeclared = len(*regions) > 0 })

var regionKind = object("region",
	optional("scope", "The residency boundary that the region lies within.",
		scopeKind, func(r *Region) *routing.Scope { return &r.Scope }),
	optional("compliance", "The labels that the region meets, such as gdpr.",
		complianceKind, func(r *Region) *[]string { return &r.Compliance }),
	optional("gateway", "What differs for the gateway in this region.",
		object("region gateway",
			optional("extproc", "Replaces gateway.extproc for the Envoys of this region.",
				extprocKind, func(r *Region) *[]string { return &r.Extproc }),
		), whole[Region]),
)

// regionReference is the name of a region. In a file that declares none, using a name creates it in
// scope GLOBAL, where it serves no restricted request.
var regionReference = nameKind.then(func(v *value, name *string) {
	regions := &v.config.Regions
	if _, known := (*regions)[*name]; known || v.broken {
		return
	}
	if v.regionsDeclared {
		v.failf("unknown region %s; %s", quote(*name), adviseDeclared(v.reader, *name, "regions", *regions))
		return
	}
	if *regions == nil {
		*regions = map[string]Region{}
	}
	(*regions)[*name] = regionKind.fresh()
})
