package placement

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// Change is one step of a fix.
type Change struct {
	Limit Limit `json:"limit"`
	// Subject is the pool, region, tier or accelerator concerned, if any, and Value is a number's new value.
	Subject string  `json:"subject,omitempty"`
	Value   float64 `json:"value"`

	reason, fix string
}

type changes []Change

func (c *changes) add(limit Limit, subject string, value float64, reason, fix string, args ...any) {
	if !slices.ContainsFunc(*c, func(other Change) bool { return other.Limit == limit && other.Subject == subject }) {
		*c = append(*c, Change{limit, subject, value, reason, fmt.Sprintf(fix, args...)})
	}
}

// changesFor lists the limits that an overbooked deployment passes, and raises the shared ones to match.
func (l *ledger) changesFor(d *deployment) []Change {
	var c changes
	raise := func(a *allowance, limit Limit, subject, reason, field string) {
		if a.used > a.most {
			c.add(limit, subject, float64(a.used), reason, "raise %s to %d", field, a.used)
			a.most = a.used
		}
	}
	raise(&l.quota, LimitQuota, "", "the global GPU quota is used up", "placement.quota.gpus")
	for _, o := range d.held {
		p := o.pool
		raise(&p.region.quota, LimitRegionQuota, p.Region, "the GPU quota of "+p.Region+" is used up", "placement.quota.regions."+p.Region)
		raise(&p.capacity, LimitCapacity, p.Name, "the pools that it may use are full", "pools."+p.Name+".gpus")
		c.admit(d, o)
	}
	c.widen(d)
	return c
}

// admit lists what keeps a deployment out of a pool.
func (c *changes) admit(d *deployment, o *option) {
	p := o.pool
	if o.placed > o.cap {
		c.add(LimitUnavailable, p.Name, 0, "pool "+p.Name+" is unavailable", "restore pool %s", p.Name)
	}
	if o.barred&byRegions != 0 {
		c.add(LimitRegions, p.Region, 0, "it is limited to "+strings.Join(d.Regions, ", ")+", where there is no more room",
			"add %s to its regions", p.Region)
	}
	if o.barred&byTier != 0 {
		c.add(LimitTier, string(p.Tier), 0, "its tiers have no more room", "add %s to its tiers", p.Tier)
	}
	if o.barred&byScope != 0 {
		c.add(LimitScope, "", 0, fmt.Sprintf("no pool that suits it lies in %s", d.Scope), "add a pool in %s or widen its scope to GLOBAL", d.Scope)
	}
	if o.barred&byCompliance != 0 {
		c.add(LimitCompliance, p.Region, 0, "no pool that suits it meets "+strings.Join(d.Compliance, ", "),
			"add a pool that complies or bring %s into compliance", p.Region)
	}
}

// widen lists the deployment's own numbers that its replicas pass.
func (c *changes) widen(d *deployment) {
	dearest := 0.0
	for _, o := range d.held {
		dearest = max(dearest, o.pool.PricePerGPUHour)
	}
	raise := func(limit Limit, most, needed float64, reason string) {
		if most > 0 && needed > most {
			needed = math.Ceil(needed*100-noise) / 100
			c.add(limit, "", needed, fmt.Sprintf(reason, most), "raise its %s to %.2f", limit, needed)
		}
	}
	raise(LimitGPUPrice, d.MaxPricePerGPUHour, dearest, "there is no more room at $%g a GPU-hour or less")
	raise(LimitHourlyPrice, d.MaxPricePerHour, d.price-priceSlack/2, "another replica would pass $%g an hour")
	if d.onSpot > d.maxOnSpot {
		share := math.Floor(float64(d.Replicas-d.onSpot)/float64(d.Replicas)*1000) / 1000
		c.add(LimitOffSpot, "", share, "the only room left is on spot", "lower its min_off_spot to %g", share)
	}
	if domains := d.domains(); d.placed-domains > d.maxSurplus {
		c.add(LimitSpread, "", float64(domains), fmt.Sprintf("fewer than %d failure domains have room for it", d.Spread),
			"lower its spread to %d", domains)
	}
}
