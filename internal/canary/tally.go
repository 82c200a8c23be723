package canary

import (
	"maps"
	"math"
	"slices"
	"time"
)

// Arm is one side of the comparison.
type Arm uint8

// The arms.
const (
	OldArm Arm = iota
	NewArm
	numArms
)

// wait is a kind of latency. Each answers to its own part of the SLO.
type wait uint8

const (
	firstToken wait = iota
	plainReply
	numWaits
)

// numGroups is how many groups an arm's sessions are dealt into. The requests of a session are alike, so noise is
// measured by how the groups differ, and not by how the requests do.
const numGroups = 32

// tally is the running totals of one step. Those of several replicas add up.
type tally [numArms]groups

type groups [numGroups]group

type group struct {
	Requests uint64              `json:"requests,omitempty"`
	Errors   uint64              `json:"errors,omitempty"`
	Cost     float64             `json:"cost,omitempty"`
	Waits    [numWaits]histogram `json:"waits"`
}

func (t *tally) add(other *tally) {
	for arm := range t {
		for i := range t[arm] {
			t[arm][i].add(&other[arm][i])
		}
	}
}

func (g *group) add(other *group) {
	g.Requests += other.Requests
	g.Errors += other.Errors
	g.Cost += other.Cost
	for kind, waits := range other.Waits {
		for bucket, count := range waits {
			g.Waits[kind].add(bucket, count)
		}
	}
}

func (gs *groups) sum() (all group) {
	for i := range gs {
		all.add(&gs[i])
	}
	return all
}

// bucketsPerDoubling makes each bucket 9% wide.
const bucketsPerDoubling = 8

// histogram counts waits by the whole part of their position.
type histogram map[int]uint64

// positionOf puts a wait on the buckets' logarithmic scale, which starts at a millisecond.
func positionOf(took time.Duration) float64 {
	return math.Log2(max(float64(took)/float64(time.Millisecond), 1)) * bucketsPerDoubling
}

func (h *histogram) add(bucket int, count uint64) {
	if *h == nil {
		*h = histogram{}
	}
	(*h)[bucket] += count
}

func (h histogram) count() (count float64) {
	for _, inBucket := range h {
		count += float64(inBucket)
	}
	return count
}

// above takes the waits in a bucket to be spread evenly over it, as p95 does.
func (h histogram) above(limit time.Duration) (count float64) {
	position := positionOf(limit)
	for bucket, inBucket := range h {
		count += float64(inBucket) * min(max(float64(bucket)+1-position, 0), 1)
	}
	return count
}

// p95 is zero for an empty histogram.
func (h histogram) p95() time.Duration {
	left := (1 - allowedMisses) * h.count()
	for _, bucket := range slices.Sorted(maps.Keys(h)) {
		inBucket := float64(h[bucket])
		if left <= inBucket && inBucket > 0 {
			return time.Duration(math.Exp2((float64(bucket)+left/inBucket)/bucketsPerDoubling) * float64(time.Millisecond))
		}
		left -= inBucket
	}
	return 0
}

// Comparison is one step's results.
type Comparison struct {
	Old Figures `json:"old"`
	New Figures `json:"new"`
}

// Figures are one arm's results. A P95 is zero while there is no such request.
type Figures struct {
	Requests      uint64  `json:"requests"`
	Errors        uint64  `json:"errors"`
	CostPer1000   float64 `json:"usd_per_1000"`
	FirstTokenP95 float64 `json:"first_token_p95_seconds"`
	PlainReplyP95 float64 `json:"plain_reply_p95_seconds"`
}

func (t *tally) comparison() *Comparison {
	return &Comparison{Old: t[OldArm].figures(), New: t[NewArm].figures()}
}

func (gs *groups) figures() Figures {
	all := gs.sum()
	return Figures{
		Requests: all.Requests, Errors: all.Errors, CostPer1000: 1000 * all.Cost / float64(max(all.Requests, 1)),
		FirstTokenP95: all.Waits[firstToken].p95().Seconds(), PlainReplyP95: all.Waits[plainReply].p95().Seconds(),
	}
}
