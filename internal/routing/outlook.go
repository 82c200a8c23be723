package routing

import (
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	// runningMemory is how long it takes to forget that a target once ran more at once.
	runningMemory = 1000 * time.Second
	// hearsay discounts a peer's figures, so that replicas can't hold each other's up for ever.
	hearsay = 0.95
)

// Backlog counts the requests that a target has yet to start answering, and their prompts' tokens.
type Backlog struct {
	Requests int     `json:"requests"`
	Tokens   float64 `json:"tokens"`
}

func (b *Backlog) add(requests int, tokens float64) {
	b.Requests += requests
	// Rounding must not leave tokens behind when the last request has gone.
	b.Tokens = max(b.Tokens+tokens, 0) * oneIf(b.Requests > 0)
}

// outlook is what Adaptive knows of one target, beyond what every strategy does.
type outlook struct {
	forecast   forecast
	own, peers Backlog
	// running is the most requests that it has lately been seen to answer at once.
	running float64
	// regret is the mean saving that picks have forgone by going elsewhere, and neglected counts such picks in a row.
	regret    float64
	neglected float64
	// hope is the part that neglect has taken off its forecast.
	hope  float64
	cache cacheOutlook
}

func newOutlook(target *Target) outlook {
	o := outlook{forecast: newForecast(), cache: cacheOutlook{seed: xxhash.Sum64String(target.ID)}}
	if shard := target.Backend.Shard; shard != nil {
		o.forecast.weights[fixedTerm] += shard.RTT.Seconds()
	}
	return o
}

func (s *targetState) ageOutlook(elapsed time.Duration) {
	s.outlook.running *= 1 - elapsed.Seconds()/runningMemory.Seconds()
	s.outlook.cache.follow(s.taken(), elapsed)
}

// OutlookReport is the part of an outlook that holds in every region.
type OutlookReport struct {
	// Backlog is this replica's alone.
	Backlog Backlog `json:"backlog"`
	Running float64 `json:"running"`
	Load    float64 `json:"load"`
}

func (o *outlook) report() OutlookReport { return OutlookReport{o.own, o.running, o.cache.load} }

func (o *outlook) addPeer(report *OutlookReport) {
	o.peers.add(report.Backlog.Requests, report.Backlog.Tokens)
	o.running, o.cache.load = max(o.running, hearsay*report.Running), max(o.cache.load, hearsay*report.Load)
}

// plausible keeps a peer's figures from overflowing a forecast, which would never recover.
func (o *OutlookReport) plausible() bool {
	const mostRequests, mostTokens = 1e7, 1e13
	requests := float64(o.Backlog.Requests)
	return min(requests, o.Backlog.Tokens, o.Running, o.Load) >= 0 && max(requests, o.Running, o.Load) < mostRequests && o.Backlog.Tokens < mostTokens
}
