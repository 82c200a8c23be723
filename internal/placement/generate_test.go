//go:build components || placement

package placement

import (
	"fmt"
	"math/rand/v2"
	"time"

	"tradewind/internal/routing"
)

// market is what instances are drawn from: offers are pools that lack a name and a size.
type market struct {
	offers []Pool
	rtt    func(a, b string) time.Duration
}

// modelSizes holds the GPUs for a replica of models from about 8 to 400 billion parameters.
var modelSizes = []map[string]int{
	{"H100": 1, "A100-80GB": 1, "A100": 1, "RTX6000": 1, "L4": 2},
	{"H100": 1, "A100-80GB": 1, "A100": 2, "RTX6000": 1, "L4": 4},
	{"H100": 2, "A100-80GB": 2, "A100": 4, "RTX6000": 2, "L4": 8},
	{"H100": 4, "A100-80GB": 4, "A100": 8, "RTX6000": 4},
	{"H100": 4, "A100-80GB": 8},
	{"H100": 8, "A100-80GB": 8, "RTX6000": 8},
}

// inventedMarket needs no data.
func inventedMarket() market {
	random := rand.New(rand.NewPCG(0, 0))
	m := market{rtt: func(a, b string) time.Duration { return time.Duration(a[0]^b[0]) * 6 * time.Millisecond }}
	for region := range 26 {
		for i, accelerator := range []string{"L4", "RTX6000", "A100", "A100-80GB", "H100"} {
			for j, tier := range Tiers {
				m.offers = append(m.offers, Pool{
					Region: fmt.Sprintf("%c-region", 'a'+region), Scope: routing.Scopes[1+region%3], Accelerator: accelerator, Tier: tier,
					PricePerGPUHour: float64(1+2*i) * []float64{0.65, 1, 0.35}[j] * (1 + random.Float64()/3),
				})
			}
		}
	}
	return m
}

type draw struct{ *rand.Rand }

func (r draw) chance(p float64) bool             { return r.Float64() < p }
func (r draw) between(low, high float64) float64 { return low + (high-low)*r.Float64() }
func pick[T any](r draw, choices ...T) T         { return choices[r.IntN(len(choices))] }

// instance uses every limit. A scarce one has about 50% to 90% of the GPUs that it asks for, and others have
// two to four times as many. Half have replicas running already.
func (m market) instance(seed uint64, deployments, pools int, scarce bool) Problem {
	r := draw{rand.New(rand.NewPCG(seed, uint64(pools)))}
	p := Problem{Weights: DefaultWeights, RTT: m.rtt, Current: Counts{}, Quota: Quota{Regions: map[string]int{}}}
	supply, inRegion := 0, map[string]int{}
	for i := range pools {
		pool := pick(r, m.offers...)
		pool.Name, pool.Domain, pool.GPUsPerNode = fmt.Sprint("pool", i), pool.Region, pick(r, 8, 8, 8, 4)
		pool.GPUs = pool.GPUsPerNode * (1 + r.IntN(6))
		if pool.Scope == "EUROPE" {
			pool.Compliance = []string{"gdpr"}
		}
		p.Pools, supply = append(p.Pools, pool), supply+pool.GPUs
		inRegion[pool.Region] += pool.GPUs
	}
	demand := float64(supply) / r.between(2, 4)
	if scarce {
		demand = float64(supply) / r.between(0.5, 0.9)
	}
	for _, pool := range p.Pools {
		if gpus, undecided := inRegion[pool.Region]; undecided && r.chance(0.25) {
			p.Quota.Regions[pool.Region] = int(float64(gpus) * r.between(0.4, 0.9))
		}
		delete(inRegion, pool.Region)
	}
	if r.chance(0.3) {
		p.Quota.GPUs = new(int(float64(supply) * r.between(0.6, 0.9)))
	}
	const meanGPUs = 4
	running := r.chance(0.5)
	for i := range deployments {
		d := r.deployment(p.Pools, 1+int(demand/float64(deployments)/meanGPUs*r.between(0.2, 1.8)))
		d.Name = fmt.Sprint("deployment", i)
		for left := d.Replicas; running && left > 0; left-- {
			if pool := pick(r, p.Pools...); barring(&d, &pool) == 0 && d.Accelerators[pool.Accelerator] > 0 {
				n := 1 + r.IntN(min(left, 4))
				p.Current.Set(d.Name, pool.Name, n)
				left -= n - 1
			}
		}
		p.Deployments = append(p.Deployments, d)
	}
	return p
}

func (r draw) deployment(pools []Pool, replicas int) Deployment {
	d := Deployment{Replicas: replicas, Priority: pick(r, routing.Priorities...), Accelerators: pick(r, modelSizes...), Demand: map[string]float64{}}
	for range 1 + r.IntN(3) {
		d.Demand[pick(r, pools...).Region] += r.between(1, 10)
	}
	switch home := pick(r, pools...); {
	case r.chance(0.4):
		d.Scope = home.Scope
	case r.chance(0.15):
		d.Compliance = home.Compliance
	case r.chance(0.15): //nolint:gocritic // Each case is a draw of its own.
		d.Regions = []string{home.Region, pick(r, pools...).Region, pick(r, pools...).Region, pick(r, pools...).Region}
	}
	if r.chance(0.15) {
		d.Tiers = []Tier{Reserved, OnDemand}
	} else if r.chance(0.5) {
		d.MinOffSpot = pick(r, 0.25, 0.5, 0.75)
	}
	if r.chance(0.2) {
		d.MaxPricePerGPUHour = r.between(4, 10)
	}
	if r.chance(0.25) {
		d.MaxPricePerHour = float64(replicas*d.Accelerators["H100"]) * r.between(2, 6)
	}
	if r.chance(0.3) {
		d.Spread = min(pick(r, 1, 2, 3, 4), replicas)
	}
	return d
}
