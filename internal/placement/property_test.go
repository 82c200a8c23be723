package placement

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"tradewind/internal/routing"
)

var testRegions = []Pool{
	{Region: "virginia", Scope: "US"}, {Region: "iowa", Scope: "US", Compliance: []string{"hipaa"}},
	{Region: "paris", Scope: "EUROPE", Compliance: []string{"gdpr", "hipaa"}}, {Region: "dubai", Scope: routing.Global},
}

func oneOf[T any](t *rapid.T, choices ...T) T { return rapid.SampledFrom(choices).Draw(t, "choice") }

// sometimes is a value one time in four, and otherwise zero.
func sometimes[T any](t *rapid.T, choices ...T) (value T) {
	if oneOf(t, false, false, false, true) {
		return oneOf(t, choices...)
	}
	return value
}

func drawProblem(t *rapid.T, deployments, pools, replicas int) Problem {
	p := Problem{
		Weights: oneOf(t, DefaultWeights, Weights{}, Weights{RTT: 0.05, Move: 2}),
		RTT:     func(a, b string) time.Duration { return time.Duration(a[0]^b[0]) * 5 * time.Millisecond },
		Current: Counts{}, Caps: Counts{}, Lost: map[string]bool{},
		Quota: Quota{GPUs: sometimes(t, new(0), new(7), new(20), new(45)), Regions: sometimes(t, map[string]int{"virginia": 10, "paris": 4})},
	}
	for i := range rapid.IntRange(1, pools).Draw(t, "pools") {
		pool := oneOf(t, testRegions...)
		pool.Name, pool.Domain = fmt.Sprint("p", i), oneOf(t, pool.Region, pool.Region, "shared")
		pool.Accelerator, pool.Tier = oneOf(t, "H100", "H100", "A100"), oneOf(t, Tiers...)
		pool.GPUs, pool.GPUsPerNode, pool.PricePerGPUHour = oneOf(t, 8, 16, 4, 12, 32, 0), oneOf(t, 8, 8, 4), oneOf(t, 2, 2.1, 1, 3.37, 0)
		p.Pools, p.Lost[pool.Name] = append(p.Pools, pool), sometimes(t, false, true)
	}
	for i := range rapid.IntRange(max(deployments/2, 1), deployments).Draw(t, "deployments") {
		d := Deployment{
			Name: fmt.Sprint("d", i), Replicas: replicas - rapid.IntRange(0, replicas).Draw(t, "fewer"), Priority: oneOf(t, routing.Priorities...),
			Accelerators: oneOf(t, map[string]int{"H100": 4, "A100": 8}, map[string]int{"H100": 1, "A100": 2},
				map[string]int{"H100": 2, "A100": 3}, map[string]int{"H100": 8}),
			Scope: sometimes(t, routing.Global, "US", "EUROPE"), Regions: sometimes(t, []string{"virginia", "paris"}),
			Compliance: sometimes(t, []string{"hipaa"}), Tiers: sometimes(t, []Tier{Reserved, OnDemand}),
			MaxPricePerGPUHour: sometimes(t, 2, 3.0), MaxPricePerHour: sometimes(t, 8, 12.6, 30), MinOffSpot: sometimes(t, 0.5, 1),
			Spread: sometimes(t, 1, 2, 3), Demand: sometimes(t, map[string]float64{"paris": 1}, map[string]float64{"paris": 1, "iowa": 4}),
		}
		p.Deployments = append(p.Deployments, d)
		for range oneOf(t, 0, 1, 2) {
			p.Current.Set(d.Name, oneOf(t, p.Pools...).Name, oneOf(t, 1, 2, 5))
		}
		if sometimes(t, true) {
			p.Caps.Set(d.Name, oneOf(t, p.Pools...).Name, oneOf(t, 0, 1))
		}
	}
	return p
}

// drawAnySize sometimes has more deployments than one search takes.
func drawAnySize(t *rapid.T) Problem { return drawProblem(t, oneOf(t, 3, 8, 2*groupSize+2), 12, 6) }

func mustSolve(t rapid.TB, p Problem) Plan {
	t.Helper()
	plan, err := Solve(p)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// replicaCost is a replica's term in the objective, written from its definition.
func replicaCost(p Problem, d *Deployment, pool *Pool) float64 {
	weighted, shares := 0.0, 0.0
	for _, from := range slices.Sorted(maps.Keys(d.Demand)) {
		weighted += d.Demand[from] * p.RTT(from, pool.Region).Seconds() * 1000
		shares += d.Demand[from]
	}
	return pool.HourlyPrice(d) * (1 + p.Weights.RTT*weighted/max(shares, 1e-12))
}

func levelOf(d *Deployment) int { return slices.Index(routing.Priorities, d.Priority) }

// judge scores a placement from the definitions, with none of the solver's code.
func judge(p Problem, replicas Counts) (s score) {
	for _, d := range p.Deployments {
		s[levelOf(&d)] += float64(d.Replicas - replicas.Total(d.Name))
		domains := map[string]bool{}
		for _, pool := range p.Pools {
			n := replicas[d.Name][pool.Name]
			if n > 0 {
				domains[pool.Domain] = true
				s[cost] += float64(n) * replicaCost(p, &d, &pool)
			}
			s[cost] += float64(max(p.Current[d.Name][pool.Name]-n, 0)) * p.Weights.Move * pool.HourlyPrice(&d)
		}
		s[unspread] += oneIf(d.Spread == 0 && d.Replicas > 1 && len(domains) < 2)
	}
	return s
}

// bruteForce tries every placement. Taking a replica away breaks no limit, so it stops at the first that Check refuses.
func bruteForce(p Problem) score {
	best, replicas := score{math.Inf(1)}, Counts{}
	var try func(slot int)
	try = func(slot int) {
		if slot == len(p.Deployments)*len(p.Pools) {
			if got := judge(p, replicas); got.compare(&best, noise) < 0 {
				best = got
			}
			return
		}
		deployment, pool := p.Deployments[slot/len(p.Pools)].Name, p.Pools[slot%len(p.Pools)].Name
		for n := 1; ; n++ {
			try(slot + 1)
			if replicas.Set(deployment, pool, n); Check(p, replicas) != nil {
				break
			}
		}
		delete(replicas[deployment], pool)
	}
	try(0)
	return best
}

func TestTinyCasesMatchBruteForce(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		p := drawProblem(t, 3, 4, 3)
		got, want := judge(p, mustSolve(t, p).Replicas), bruteForce(p)
		// The solver counts a free replica as leastPrice, which the definition does not.
		if got.compare(&want, 100*leastPrice*oneIf(slices.ContainsFunc(p.Pools, isFree))+1e-3) != 0 {
			t.Fatalf("score = %v, but %v is possible", got, want)
		}
	})
}

func isFree(p Pool) bool { return p.PricePerGPUHour == 0 }

func TestNoPlanBreaksALimitOrHidesAShortfall(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		p := drawAnySize(t)
		plan := mustSolve(t, p)
		if err := Check(p, plan.Replicas); err != nil {
			t.Fatal(err)
		}
		for _, d := range p.Deployments {
			reported := slices.ContainsFunc(plan.Shortfalls, func(s Shortfall) bool { return s.Deployment == d.Name })
			if short := plan.Replicas.Total(d.Name) < d.Replicas; short != reported {
				t.Fatalf("%s: short = %v, but reported = %v", d.Name, short, reported)
			}
		}
	})
}

func TestPlanningAgainMovesNothing(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		p := drawAnySize(t)
		p.Current = mustSolve(t, p).Replicas
		if diff := cmp.Diff(p.Current, mustSolve(t, p).Replicas); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestTheOrderOfTheInputChangesNothing(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		p := drawAnySize(t)
		first := mustSolve(t, p)
		slices.Reverse(p.Pools)
		slices.Reverse(p.Deployments)
		if diff := cmp.Diff(first, mustSolve(t, p), cmp.AllowUnexported(Change{})); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestNoReplicaWaitsForALowerPriority(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		p := drawAnySize(t)
		plan := mustSolve(t, p)
		for _, s := range plan.Shortfalls {
			short := p.Deployments[slices.IndexFunc(p.Deployments, func(d Deployment) bool { return d.Name == s.Deployment })]
			kept := Counts{}
			for _, d := range p.Deployments {
				if d.Priority >= short.Priority {
					kept[d.Name] = maps.Clone(plan.Replicas[d.Name])
				}
			}
			for _, pool := range p.Pools {
				n := kept[short.Name][pool.Name]
				if kept.Set(short.Name, pool.Name, n+1); Check(p, kept) == nil {
					t.Fatalf("%s could have another replica in %s", short.Name, pool.Name)
				}
				kept.Set(short.Name, pool.Name, n)
			}
		}
	})
}

func TestTheFixesMakeEverythingFit(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		p := drawProblem(t, 4, 6, 5)
		p.Quota.Regions = maps.Clone(p.Quota.Regions)
		shortfalls := mustSolve(t, p).Shortfalls
		for _, s := range shortfalls {
			d := &p.Deployments[slices.IndexFunc(p.Deployments, func(d Deployment) bool { return d.Name == s.Deployment })]
			for _, c := range s.Changes {
				apply(&p, d, c)
			}
		}
		if left := mustSolve(t, p).Shortfalls; len(left) > 0 {
			t.Fatalf("after %v\nthere is still %v", shortfalls, left)
		}
	})
}

func apply(p *Problem, d *Deployment, c Change) {
	switch c.Limit {
	case LimitAccelerator, LimitNode:
		d.Replicas = 0 // The fix is a new pool, whose region and price are the operator's to choose.
	case LimitQuota:
		p.Quota.GPUs = new(max(*p.Quota.GPUs, int(c.Value)))
	case LimitRegionQuota:
		p.Quota.Regions[c.Subject] = max(p.Quota.Regions[c.Subject], int(c.Value))
	case LimitCapacity:
		pool := &p.Pools[slices.IndexFunc(p.Pools, func(pool Pool) bool { return pool.Name == c.Subject })]
		pool.GPUs = max(pool.GPUs, int(c.Value))
	case LimitUnavailable:
		delete(p.Lost, c.Subject)
		delete(p.Caps[d.Name], c.Subject)
	case LimitRegions:
		d.Regions = append(slices.Clone(d.Regions), c.Subject)
	case LimitTier:
		d.Tiers = append(slices.Clone(d.Tiers), Tier(c.Subject))
	case LimitScope:
		d.Scope = routing.Global
	case LimitCompliance:
		d.Compliance = nil
	case LimitGPUPrice:
		d.MaxPricePerGPUHour = c.Value
	case LimitHourlyPrice:
		d.MaxPricePerHour = c.Value
	case LimitOffSpot:
		d.MinOffSpot = c.Value
	case LimitSpread:
		d.Spread = int(c.Value)
	}
}
