package routing

import (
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
}

// Absorb takes in other replicas' valid reports, and returns the replicas that have long been silent. It must
// also be called when there are no reports to be had, so that the peers' load expires.
func (r *Router) Absorb(reports map[string]*Report) (dead []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.clock()
	for name, report := range reports {
		p := r.peers[name]
		if p == nil {
			p = &peer{counted: map[string][numMeasures]Tally{}}
			r.peers[name] = p
		} else if report.Sequence == p.latest.Sequence {
			continue
		}
		p.latest, p.heard = report, now
		r.learnFrom(p, now)
	}

	for _, state := range r.byIndex {
		state.peersInFlight = 0
	}
	for name, p := range r.peers {
		switch silence := now.Sub(p.heard); {
		case silence <= loadLifetime:
			for id, account := range p.latest.Targets {
				if state := r.targets[id]; state != nil {
					state.peersInFlight += account.InFlight
				}
			}
		case silence > peerLifetime:
			dead = append(dead, name)
			delete(r.peers, name)
		}
	}
	return dead
}

func (r *Router) learnFrom(p *peer, now time.Time) {
	for id := range p.counted {
		if r.targets[id] == nil {
			delete(p.counted, id)
		}
	}
	for id, account := range p.latest.Targets {
		state := r.targets[id]
		if state == nil || state.cluster != account.Cluster {
			continue
		}
		// A pause is the backend's own word, and holds everywhere. Latency and breakage depend on the way there.
		if state.keyVersion == account.KeyVersion {
			state.adoptPauses(account.Pauses, now)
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

func (s *targetState) adoptPauses(reports []PauseReport, now time.Time) {
	for _, p := range reports {
		if version(p.Version) > s.pauses[p.Of].version {
			s.pauses[p.Of] = pause{version: version(p.Version), began: now, until: now.Add(p.EndsIn), cause: p.Cause, asked: p.Asked}
		}
	}
}

// AbsorbReadings takes in what the collector has just published. A green probe clears only a failed probe:
// a backend can pass its health check while every request hangs.
func (r *Router) AbsorbReadings(readings *Readings) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.clock()
	for id, target := range r.record.targets {
		state, reading := r.targets[id], readings.Backends[target.BackendName]
		if queue := reading.Queue; queue != nil {
			state.queue, state.queueRead = *queue, now.Add(-queue.Age)
		}
		state.probeFailed = time.Time{}
		if health := reading.Health; health != nil && health.Problem != "" {
			state.probeFailed = now.Add(-health.Age)
		}
		if probe, probed := readings.Inferences[id]; probed {
			state.absorbInference(probe, now)
		}
	}
}

// absorbInference blends rather than observes, because every replica reads the same probe.
func (s *targetState) absorbInference(probe InferenceReading, now time.Time) {
	if at := now.Add(-probe.Age); probe.Problem != "" && at.After(s.probeFailed) {
		s.probeFailed = at
	}
	if probe.Problem == "" && probe.Sequence != s.probeSequence {
		s.estimates[firstToken].blend(1, probe.Took.Seconds(), sampleWeights[firstToken], now)
	}
	s.probeSequence = probe.Sequence
}
