package placement

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// priceSlack forgives the rounding in a sum of prices.
const priceSlack = 1e-6

// Check reports every limit that a placement breaks. It shares no bookkeeping with the solver, so that a
// mistake there can't hide itself.
func Check(p Problem, replicas Counts) error {
	c := checker{Problem: p, pools: map[string]*Pool{}, inPool: map[string]int{}, inRegion: map[string]int{}}
	for i := range p.Pools {
		c.pools[p.Pools[i].Name] = &p.Pools[i]
	}
	known := map[string]bool{}
	for i := range p.Deployments {
		d := &p.Deployments[i]
		known[d.Name] = true
		c.checkDeployment(d, replicas[d.Name])
	}
	for _, name := range slices.Sorted(maps.Keys(replicas)) {
		c.require(known[name], "there is no deployment %s", name)
	}
	for _, pool := range p.Pools {
		c.require(c.inPool[pool.Name] <= pool.GPUs, "pool %s has %d GPUs, not %d", pool.Name, pool.GPUs, c.inPool[pool.Name])
	}
	total := 0
	for _, region := range slices.Sorted(maps.Keys(c.inRegion)) {
		quota, limited := p.Quota.Regions[region]
		c.require(!limited || c.inRegion[region] <= quota, "%d GPUs pass the quota of %s", c.inRegion[region], region)
		total += c.inRegion[region]
	}
	c.require(p.Quota.GPUs == nil || total <= *p.Quota.GPUs, "%d GPUs pass the global quota", total)
	return errors.Join(c.broken...)
}

type checker struct {
	Problem
	pools            map[string]*Pool
	inPool, inRegion map[string]int
	broken           []error
}

func (c *checker) require(holds bool, format string, args ...any) {
	if !holds {
		c.broken = append(c.broken, fmt.Errorf(format, args...))
	}
}

func (c *checker) checkDeployment(d *Deployment, byPool map[string]int) {
	placed, onSpot, price, domains := 0, 0, 0.0, map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(byPool)) {
		pool, n := c.pools[name], byPool[name]
		if pool == nil || n <= 0 {
			c.require(n == 0, "%s can't have %d replicas in pool %s", d.Name, n, name)
			continue
		}
		c.checkShard(d, pool, n)
		gpus := d.Accelerators[pool.Accelerator]
		c.inPool[name] += n * pool.Footprint(gpus)
		c.inRegion[pool.Region] += n * gpus
		placed, price, domains[pool.Domain] = placed+n, price+float64(n*gpus)*pool.PricePerGPUHour, true
		if pool.Tier == Spot {
			onSpot += n
		}
	}
	c.require(placed <= d.Replicas, "%s has %d replicas, and asks for %d", d.Name, placed, d.Replicas)
	c.require(onSpot <= d.MaxOnSpot(), "%s breaks %s", d.Name, LimitOffSpot)
	c.require(d.MaxPricePerHour == 0 || price <= d.MaxPricePerHour+priceSlack, "%s breaks %s", d.Name, LimitHourlyPrice)
	c.require(d.Replicas-placed >= min(d.Spread, d.Replicas)-len(domains), "%s breaks %s", d.Name, LimitSpread)
}

func (c *checker) checkShard(d *Deployment, pool *Pool, n int) {
	within := func(holds bool, limit Limit) { c.require(holds, "%s in pool %s breaks %s", d.Name, pool.Name, limit) }
	gpus := d.Accelerators[pool.Accelerator]
	within(gpus > 0, LimitAccelerator)
	within(gpus <= pool.GPUsPerNode, LimitNode)
	within(d.Scope == "" || d.Scope.Contains(pool.Scope), LimitScope)
	within(len(d.Regions) == 0 || slices.Contains(d.Regions, pool.Region), LimitRegions)
	for _, label := range d.Compliance {
		within(slices.Contains(pool.Compliance, label), LimitCompliance)
	}
	within(len(d.Tiers) == 0 || slices.Contains(d.Tiers, pool.Tier), LimitTier)
	within(d.MaxPricePerGPUHour == 0 || pool.PricePerGPUHour <= d.MaxPricePerGPUHour, LimitGPUPrice)
	most, capped := c.Caps[d.Name][pool.Name]
	within(!c.Lost[pool.Name] && (!capped || n <= most), LimitUnavailable)
}
