package placement

import (
	"cmp"
	"math"
	"slices"
	"time"

	"tradewind/internal/routing"
)

// limitSet has a bit for each limit that a search for a fix may lift, in the order in which it prefers them.
// What guards residency comes last, after buying GPUs.
type limitSet uint16

const (
	byUnavailable limitSet = 1 << iota
	byQuota
	byRegionQuota
	byHourlyPrice
	byGPUPrice
	byOffSpot
	byTier
	byRegions
	byCapacity
	bySpread
	byScope
	byCompliance
	allLimits = 1<<iota - 1
)

const unlimited = math.MaxInt32

// leastPrice stands in for a price of zero, so that distance and moves still count among pools that are paid for.
const leastPrice = 1e-3

// option is a pool as one deployment sees it.
type option struct {
	pool            *pool
	gpus, footprint int
	// price is a replica's for an hour, and cost adds its distance from the demand. Leaving one where it runs
	// takes bonus off.
	price, cost, bonus float64
	// barred holds the limits that rule the pool out, and cap is the most replicas that it can run for now.
	barred limitSet
	cap    int

	running, placed int
}

// optionsFor lists the pools whose nodes hold a replica and that only limits in lifted rule out, cheapest first.
func (l *ledger) optionsFor(d *Deployment, lifted limitSet) []option {
	var options []option
	distances, caps := map[*region]float64{}, l.problem.Caps[d.Name]
	for accelerator, gpus := range d.Accelerators {
		options = slices.Grow(options, len(l.byAccelerator[accelerator]))
		for _, p := range l.byAccelerator[accelerator] {
			o := option{pool: p, gpus: gpus, footprint: p.Footprint(gpus), barred: barring(d, p.Pool), cap: unlimited}
			if o.footprint == 0 || o.barred&^lifted != 0 {
				continue
			}
			if most, capped := caps[p.Name]; capped || p.lost {
				if o.cap = most; p.lost {
					o.cap = 0
				}
			}
			distance, known := distances[p.region]
			if !known {
				distance = l.distance(d, p.Region)
				distances[p.region] = distance
			}
			o.price = float64(gpus) * p.PricePerGPUHour
			o.cost = max(o.price, leastPrice) * (1 + l.problem.Weights.RTT*distance)
			o.bonus = max(o.price, leastPrice) * l.problem.Weights.Move
			options = append(options, o)
		}
	}
	slices.SortFunc(options, func(a, b option) int {
		if a.cost != b.cost {
			return cmp.Compare(a.cost, b.cost)
		}
		return a.pool.index - b.pool.index
	})
	return options
}

func barring(d *Deployment, p *Pool) (barred limitSet) {
	bar := func(limit limitSet, applies bool) {
		if applies {
			barred |= limit
		}
	}
	bar(byScope, !cmp.Or(d.Scope, routing.Global).Contains(p.Scope))
	bar(byRegions, len(d.Regions) > 0 && !slices.Contains(d.Regions, p.Region))
	bar(byCompliance, slices.ContainsFunc(d.Compliance, func(label string) bool { return !slices.Contains(p.Compliance, label) }))
	bar(byTier, len(d.Tiers) > 0 && !slices.Contains(d.Tiers, p.Tier))
	bar(byGPUPrice, d.MaxPricePerGPUHour > 0 && p.PricePerGPUHour > d.MaxPricePerGPUHour)
	return barred
}

// distance is the mean round trip from a deployment's demand, in milliseconds. The sums are of whole numbers,
// so the order in which the map is read can't change them.
func (l *ledger) distance(d *Deployment, region string) float64 {
	largest := 0.0
	for _, share := range d.Demand {
		largest = max(largest, share)
	}
	if largest == 0 {
		return 0
	}
	var weighted, weights int64
	for from, share := range d.Demand {
		weight := int64(math.Round(share / largest * (1 << 20)))
		weighted += weight * l.problem.RTT(from, region).Microseconds()
		weights += weight
	}
	return float64(weighted) / float64(weights) * float64(time.Microsecond) / float64(time.Millisecond)
}
