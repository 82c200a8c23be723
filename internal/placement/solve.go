package placement

import (
	"cmp"
	"slices"
)

// Solve places as many replicas as it can, by priority, and then at the least cost. What can't be placed is
// in the plan's Shortfalls. An error means that Check refused the solver's answer, which must not be acted on.
func Solve(p Problem) (Plan, error) {
	plan := Plan{Replicas: Counts{}}
	deployments, pools := slices.Clone(p.Deployments), slices.Clone(p.Pools)
	slices.SortStableFunc(deployments, func(a, b Deployment) int { return cmp.Compare(b.Priority, a.Priority) })
	for _, d := range deployments {
		slices.SortStableFunc(pools, func(a, b Pool) int { return cmp.Compare(a.HourlyPrice(&d), b.HourlyPrice(&d)) })
		for _, keeping := range []bool{true, false} {
			for _, pool := range pools {
				for n := plan.Replicas[d.Name][pool.Name]; !keeping || n < p.Current[d.Name][pool.Name]; n++ {
					if plan.Replicas.Set(d.Name, pool.Name, n+1); Check(p, plan.Replicas) != nil {
						if plan.Replicas[d.Name][pool.Name]--; n == 0 {
							delete(plan.Replicas[d.Name], pool.Name)
						}
						break
					}
					plan.HourlyPrice += pool.HourlyPrice(&d)
				}
			}
		}
		if placed := plan.Replicas.Total(d.Name); placed < d.Replicas {
			plan.Shortfalls = append(plan.Shortfalls, Shortfall{ResourceExhausted, d.Name, d.Replicas, placed, LimitCapacity, "no pool has room", "add GPUs"})
		}
	}
	return plan, Check(p, plan.Replicas)
}
