package routing

import (
	"fmt"
	"time"
)

// Shard says that a backend is the part of a deployment that runs in one pool.
type Shard struct {
	Deployment string `json:"deployment"`
	// Pool is empty for the backend that stands for a deployment with no shard.
	Pool string `json:"pool"`
	// RTT is the configured round trip from the record's gateway.
	RTT time.Duration `json:"rtt"`
}

func (b *Backend) isEmptyShard() bool { return b.Shard != nil && b.Replicas == 0 }

// Part is the target's share of its deployment's ready replicas, or 1 if it is no shard.
func (t *Target) Part() float64 {
	if t.Backend.Shard == nil {
		return 1
	}
	return float64(t.Backend.Replicas) / float64(max(t.DeploymentReplicas, 1))
}

// IsSiblingOf reports whether both targets are shards that came of one target in the config.
func (t *Target) IsSiblingOf(other *Target) bool { return t.family != nil && t.family == other.family }

// linkShards relies on siblings standing together.
func linkShards(model *Model) {
	var first *Target
	for _, target := range model.Targets {
		shard := target.Backend.Shard
		if shard == nil {
			continue
		}
		if first == nil || first.Backend.Shard.Deployment != shard.Deployment || first.BackendModel != target.BackendModel {
			first, target.DeploymentReplicas = target, 0
		}
		target.family = first
		first.DeploymentReplicas += target.Backend.Replicas
	}
	for _, target := range model.Targets {
		if target.family != nil {
			target.DeploymentReplicas = target.family.DeploymentReplicas
		}
	}
}

// working counts the replicas that are ready and pass their probes. A shard with none is down, and keeps one for last resorts.
func (s *targetState) working(target *Target) int {
	return max(target.Backend.Replicas-s.failingReplicas, 1)
}

// resize carries what has been learned of a shard over to its present number of replicas. Learning it again would
// leave new replicas idle, or swamp those that are left.
func (s *targetState) resize() {
	if s.target.Backend.Shard == nil {
		return
	}
	size := float64(s.working(s.target))
	growth := size / s.size
	if growth == 1 {
		return
	}
	s.size = size
	s.outlook.running *= growth
	s.estimates[usualLoad].mean *= growth
	c := &s.capacity
	c.shown = int(float64(c.shown) * growth)
	for _, limit := range []*float64{&c.rejectedAbove, &c.slowAbove} {
		if *limit > 0 {
			*limit = max(*limit*growth, 1)
		}
	}
	f := &s.outlook.forecast
	for _, shared := range [...]term{backlogTerm, overflowTerm, crowdedOutputTerm} {
		f.weights[shared] /= growth
		for other := range numTerms {
			f.covariance[shared][other] /= growth
			f.covariance[other][shared] /= growth
		}
	}
}

// refill forgets how a shard did before it lost its last replica, since those were other servers.
func (s *targetState) refill(now time.Time) {
	s.breaker = breaker{version: s.breaker.version}
	s.breaker.version.advance(now)
	s.capacity, s.size = capacity{version: s.capacity.version}, 1
	s.outlook.forecast, s.outlook.running = newOutlook(s.target).forecast, 0
	for m := range numMeasures {
		s.estimates[m] = estimate{own: s.estimates[m].own}
	}
	s.evacuation.moved *= oneIf(s.evacuation.drainID != 0)
	s.failingReplicas, s.probeFailed, s.lastFailure = 0, time.Time{}, time.Time{}
}

func (s *targetState) describeReplicas() string {
	return fmt.Sprintf("%d of %d replicas fail their probes", s.failingReplicas, s.target.Backend.Replicas)
}
