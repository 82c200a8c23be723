package routing

import (
	"maps"
	"slices"
	"time"
)

const (
	// loadLifetime is when a silent replica's requests stop counting. Older figures do more harm than none.
	loadLifetime = time.Second
	// peerLifetime is when a silent replica is given up for dead.
	peerLifetime = 30 * time.Second
)

// peer is what has been taken in from another replica.
type peer struct {
	latest *Report
	heard  time.Time
	// counted holds the tallies that are already in this replica's estimates.
	counted map[string][numMeasures]Tally
	// charged holds the totals that are already in this replica's buckets.
	charged map[quotaKey]QuotaReport
	// verdicts holds those that are already in this replica's stakes.
	verdicts map[Pattern][numParts]Verdicts
}

// Absorb takes in other replicas' valid reports, and returns the replicas that have long been silent. It must
// also be called when there are no reports to be had, so that the peers' load expires.
func (r *Router) Absorb(reports map[string]*Report) (dead []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.clock()
	// The order shows in the estimates, and a simulation must come out the same each time.
	for _, name := range slices.Sorted(maps.Keys(reports)) {
		p, report := r.peers[name], reports[name]
		if p == nil {
			p = &peer{counted: map[string][numMeasures]Tally{}, charged: map[quotaKey]QuotaReport{}, verdicts: map[Pattern][numParts]Verdicts{}}
			r.peers[name] = p
		} else if report.Sequence == p.latest.Sequence {
			continue
		}
		r.chargeFrom(p, report, now)
		p.latest, p.heard = report, now
		r.learnFrom(p, now)
		r.absorbVerdicts(p)
	}

	r.countPeersSeats(now)
	for name, p := range r.peers {
		if now.Sub(p.heard) > peerLifetime {
			dead = append(dead, name)
			delete(r.peers, name)
		}
	}
	return dead
}

func (r *Router) countPeersSeats(now time.Time) {
	for _, state := range r.byIndex {
		state.forgetPeers()
		state.outlook.peers = Backlog{}
	}
	for _, q := range r.quotas {
		q.forgetPeers()
	}
	r.replicas = 1
	for _, p := range r.peers {
		if now.Sub(p.heard) > loadLifetime {
			continue
		}
		r.replicas++
		for id, account := range p.latest.Targets {
			if state := r.targets[id]; state != nil {
				state.addPeer(account.SeatsReport)
				state.outlook.addPeer(&account.Outlook)
			}
		}
		for key, account := range p.latest.Quotas {
			if q := r.quotas[key]; q != nil {
				q.addPeer(account.SeatsReport)
			}
		}
	}
}

func (s *seats) forgetPeers() { s.peers, s.peersWanting, s.ownThen = 0, 0, s.own }

func (s *seats) addPeer(report SeatsReport) {
	s.peers += max(report.InFlight, 0)
	if report.Wanted {
		s.peersWanting++
	}
}

// chargeFrom takes from the buckets what a peer has taken since its last report.
func (r *Router) chargeFrom(p *peer, report *Report, now time.Time) {
	for key, account := range report.Quotas {
		q := r.quotas[key]
		if q == nil {
			continue
		}
		q.rateWait(0, now)
		before, seen := p.charged[key]
		q.requests.absorb(before.Requests, account.Requests, seen)
		q.tokens.absorb(before.Tokens, account.Tokens, seen)
		p.charged[key] = account
	}
}

func (b *bucket) absorb(before, after BucketReport, seen bool) {
	gained := after.Total - before.Total
	if !seen && gained > after.Used {
		// Most of a total that is met for the first time may have been refilled long ago.
		b.used = max(b.used, after.Used)
		return
	}
	b.used = max(b.used+gained, 0)
}

func (r *Router) learnFrom(p *peer, now time.Time) {
	for id := range p.counted {
		if r.targets[id] == nil {
			delete(p.counted, id)
		}
	}
	for id, account := range p.latest.Targets {
		state := r.targets[id]
		if state == nil || state.target.Backend.Cluster != account.Cluster {
			continue
		}
		// Pauses, capacity and drains hold everywhere. Latency and breakage depend on the way there.
		if state.target.Backend.KeyVersion == account.KeyVersion {
			state.adoptPauses(account.Pauses, now)
		}
		state.capacity.adopt(account.Capacity, now)
		if drain := account.Drain; drain != nil && drain.ID == state.evacuation.drainID {
			state.evacuation.follow(drain)
		}
		if p.latest.Region == r.record.Region {
			state.absorb(p.counted[id], account, now)
			p.counted[id] = account.Tallies
		}
	}
}

func (s *targetState) absorb(before [numMeasures]Tally, account *TargetReport, now time.Time) {
	s.ageFailures(now)
	for m := range numMeasures {
		s.estimates[m].absorb(before[m], account.Tallies[m], sampleWeights[m], now)
	}
	if account.Tallies[usualLoad].Count > before[usualLoad].Count {
		s.lastAnswer, s.breaker.failures = now, 0
	}
	if b := account.Breaker; b != nil && version(b.Version) > s.breaker.version {
		s.breaker = breaker{
			version: version(b.Version), opened: now.Add(-b.OpenedAgo), reopens: now.Add(b.ReopensIn),
			relapses: b.Relapses, proven: b.Proven,
		}
	}
}

func (c *capacity) adopt(report *CapacityReport, now time.Time) {
	if report != nil && version(report.Version) > c.version {
		c.version, c.rejectedAbove, c.rejectedAt = version(report.Version), report.RejectedAbove, now.Add(-report.RejectedAgo)
		c.slowAbove, c.slowAt, c.neared, c.late = report.SlowAbove, now, now, 0
	}
}

func (s *targetState) adoptPauses(reports []PauseReport, now time.Time) {
	for _, p := range reports {
		if version(p.Version) > s.pauses[p.Of].version {
			s.pauses[p.Of] = pause{version: version(p.Version), began: now, until: now.Add(p.EndsIn), cause: p.Cause, asked: p.Asked}
		}
	}
}
