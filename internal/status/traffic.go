package status

import (
	"math"
	"time"

	"tradewind/internal/routing"
)

const (
	// rateMemory is short enough to show traffic move, and long enough to even out a few requests a second.
	rateMemory = 5 * time.Second
	// leastRate is where a fading rate is taken to be none.
	leastRate = 0.005
	// youngReplica is the most reports that a replica has made for all of its counts to be recent.
	youngReplica = 8
)

// traffic turns the running counts in the reports of one region's extprocs into rates. It is for one goroutine.
type traffic struct {
	replicas map[string]*counted
	rates    map[string]float64
	at       time.Time
}

type counted struct {
	// ended is by target id. If the replica was seen from its start, a target that is missing had none.
	ended     map[string]uint64
	fromStart bool
}

// follow returns the attempts a second by target id, in a map that is never changed.
func (t *traffic) follow(record *routing.Record, reports map[string]*routing.Report, now time.Time) map[string]float64 {
	elapsed := now.Sub(t.at).Seconds()
	kept, rates := math.Exp(-elapsed/rateMemory.Seconds()), make(map[string]float64, len(t.rates))
	for id, rate := range t.rates {
		if rate*kept >= leastRate {
			rates[id] = rate * kept
		}
	}
	replicas := make(map[string]*counted, len(reports))
	for name, report := range reports {
		if report.Region != record.Region {
			continue
		}
		c := t.replicas[name]
		if c == nil {
			c = &counted{ended: map[string]uint64{}, fromStart: report.Sequence <= youngReplica}
		}
		for id, account := range report.Targets {
			if before, seen := c.ended[id]; (seen || c.fromStart) && account.Ended() > before && elapsed > 0 {
				rates[id] += float64(account.Ended()-before) * (1 - kept) / elapsed
			}
			c.ended[id] = account.Ended()
		}
		replicas[name] = c
	}
	t.replicas, t.rates, t.at = replicas, rates, now
	return rates
}

// setShares is for one model's targets, each of which is described by the Target at the same index.
func setShares(described []Target, targets []routing.TargetStatus) {
	var rate, weight float64
	byDeployment := map[string]float64{}
	for i, t := range described {
		rate, weight = rate+t.Rate, weight+float64(t.Weight)*targets[i].Target.Part()
		byDeployment[t.Deployment] += t.Rate
	}
	for i := range described {
		t, target := &described[i], targets[i].Target
		if rate > 0 {
			t.TrafficShare = t.Rate / rate
		}
		switch {
		case target.Model.Strategy == routing.Weighted && weight > 0:
			t.PlannedShare = new(float64(t.Weight) * target.Part() / weight)
		case t.Deployment != "" && rate > 0:
			// The strategy says how much a deployment gets, and the plan how its shards divide that.
			t.PlannedShare = new(target.Part() * byDeployment[t.Deployment] / rate)
		case t.Deployment != "":
			t.PlannedShare = new(target.Part())
		}
	}
}
