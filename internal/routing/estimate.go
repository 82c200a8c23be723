package routing

import (
	"math"
	"time"
)

// estimate is an exponentially weighted mean over the samples of every replica in a gateway region.
type estimate struct {
	mean    float64
	samples uint64
	updated time.Time
	// own counts this replica's samples alone. Peers apply what it gains between two reports, so a report
	// can be read twice, or missed, and each sample still counts once.
	own Tally
}

// Tally is one replica's running total of a measure.
type Tally struct {
	Count uint64  `json:"n"`
	Sum   float64 `json:"sum"`
	// Mean is the replica's current estimate, from which a newcomer starts.
	Mean float64 `json:"mean"`
}

func (e *estimate) observe(value, weight float64, now time.Time) {
	e.own.Count++
	e.own.Sum += value
	e.blend(1, value, weight, now)
}

// blend takes in count samples that average value.
func (e *estimate) blend(count uint64, value, weight float64, now time.Time) {
	e.samples += count
	// A plain average is the better estimate until there are enough samples to forget some.
	pull := max(1-math.Pow(1-weight, float64(count)), float64(count)/float64(e.samples))
	if e.updated.IsZero() || now.Sub(e.updated) > latencyLifetime {
		pull = 1
	}
	e.mean += pull * (value - e.mean)
	e.updated = now
}

// absorb takes in what a peer has measured since its tally stood at before.
func (e *estimate) absorb(before, after Tally, weight float64, now time.Time) {
	switch {
	case after.Count == before.Count || after.Count == 0:
	case before.Count == 0 || after.Count < before.Count:
		e.blend(after.Count, after.Mean, weight, now)
	default:
		count := after.Count - before.Count
		e.blend(count, (after.Sum-before.Sum)/float64(count), weight, now)
	}
}

func (e *estimate) tally() Tally {
	return Tally{Count: e.own.Count, Sum: e.own.Sum, Mean: e.mean}
}

// known is false of a mean so old that a target which lost on it deserves to be measured again.
func (e *estimate) known(now time.Time) bool {
	return e.samples > 0 && now.Sub(e.updated) <= latencyLifetime
}
