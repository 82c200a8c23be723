package routing

import "time"

// Readings is what the collector of one gateway region has seen.
type Readings struct {
	// Backends is keyed by backend name.
	Backends map[string]BackendReading `json:"backends,omitempty"`
	// Inferences is keyed by TargetID.
	Inferences map[string]InferenceReading `json:"inferences,omitempty"`
}

// BackendReading is a backend's latest health probe and queue depth. Each part is nil until it has been
// read, and states its age rather than a time, because the machines' clocks may differ.
type BackendReading struct {
	Health *HealthReading `json:"health,omitempty"`
	Queue  *QueueReading  `json:"queue,omitempty"`
}

// HealthReading is the result of the free probes.
type HealthReading struct {
	Age time.Duration `json:"age"`
	// Problem says why the backend is down; it is empty when the backend is up.
	Problem string `json:"problem,omitempty"`
	// Failing counts the replicas that are down.
	Failing int `json:"failing,omitempty"`
}

// QueueReading is an inference server's own count of its requests.
type QueueReading struct {
	Age     time.Duration `json:"age"`
	Waiting int           `json:"waiting"`
	Running int           `json:"running"`
	// Replicas has the number waiting at each address of a discovered backend.
	Replicas map[string]int `json:"replicas,omitempty"`
}

// WaitingAt is one replica's queue, or 0 if there is no fresh reading of it.
func (q *QueueReading) WaitingAt(address string) int {
	if q == nil || q.Age > queueLifetime {
		return 0
	}
	return q.Replicas[address]
}

// InferenceReading is the result of the latest paid one-token request.
type InferenceReading struct {
	// Sequence changes with each probe, so that a reader counts each once.
	Sequence uint64        `json:"sequence"`
	Age      time.Duration `json:"age"`
	Took     time.Duration `json:"took"`
	Problem  string        `json:"problem,omitempty"`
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
		state.probeFailed, state.failingReplicas = time.Time{}, 0
		if health := reading.Health; health != nil && health.Problem != "" {
			state.probeFailed = now.Add(-health.Age)
		} else if health != nil && health.Age < probeLifetime {
			state.failingReplicas = max(health.Failing, 0)
		}
		state.resize()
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
