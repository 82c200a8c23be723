package canary

import "math"

// minSpread is how many groups of equal weight a figure must rest on. With fewer, their differences say
// too little about noise.
const minSpread = 8

// measure reads a ratio, such as errors over requests, from a group.
type measure func(*group) (amount, count float64)

// estimate is a measure over a whole arm.
type estimate struct {
	mean, count float64
	// variance is that of mean.
	variance float64
	// spread is the number of equal groups that the counts are worth.
	spread float64
}

func (gs *groups) estimate(of measure) (e estimate) {
	var amounts, counts [numGroups]float64
	var total, squaredCounts, squaredResiduals float64
	for i := range gs {
		amounts[i], counts[i] = of(&gs[i])
		total, e.count, squaredCounts = total+amounts[i], e.count+counts[i], squaredCounts+counts[i]*counts[i]
	}
	if e.count == 0 {
		return e
	}
	e.mean, e.spread = total/e.count, e.count*e.count/squaredCounts
	for i := range gs {
		residual := amounts[i] - e.mean*counts[i]
		squaredResiduals += residual * residual
	}
	e.variance = squaredResiduals / (e.count * e.count) * e.spread / max(e.spread-1, 1)
	return e
}

func (t *tally) estimates(of measure) (old, canary estimate) {
	return t[OldArm].estimate(of), t[NewArm].estimate(of)
}

// exceeds reports whether e is above other by more than a number of standard errors. A small arm may by luck
// show no variance at all, so the error is never taken to be less than the two arms together suggest.
func (e estimate) exceeds(other estimate, standardErrors float64) bool {
	if min(e.spread, other.spread) < minSpread {
		return false
	}
	pooled := (e.variance*e.count*e.count + other.variance*other.count*other.count) / (e.count * other.count)
	return e.mean-other.mean > standardErrors*math.Sqrt(max(e.variance+other.variance, pooled))
}

// exceedsShare is exceeds for a share of requests and a fixed limit.
func (e estimate) exceedsShare(limit, standardErrors float64) bool {
	return e.mean-limit > standardErrors*math.Sqrt(max(e.variance, limit*(1-limit)/e.count))
}
