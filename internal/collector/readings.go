package collector

import (
	"sync"
	"time"

	"tradewind/internal/routing"
)

// readings holds the latest result of each job.
type readings struct {
	mu     sync.Mutex
	latest map[jobKey]reading
}

// reading has only the part that goes with its job's kind.
type reading struct {
	taken    time.Time
	lifetime time.Duration

	health    routing.HealthReading
	queue     routing.QueueReading
	inference routing.InferenceReading
}

func newReadings() *readings { return &readings{latest: map[jobKey]reading{}} }

func (r *readings) setHealth(backend, problem string, lifetime time.Duration) {
	r.set(jobKey{healthJob, backend}, reading{lifetime: lifetime, health: routing.HealthReading{Problem: problem}})
}

func (r *readings) setQueue(backend string, queue routing.QueueReading, lifetime time.Duration) {
	r.set(jobKey{queueJob, backend}, reading{lifetime: lifetime, queue: queue})
}

func (r *readings) setInference(targetID string, inference routing.InferenceReading, lifetime time.Duration) {
	r.set(jobKey{inferenceJob, targetID}, reading{lifetime: lifetime, inference: inference})
}

func (r *readings) set(key jobKey, value reading) {
	r.mu.Lock()
	defer r.mu.Unlock()
	value.taken = time.Now()
	r.latest[key] = value
}

func (r *readings) forget(key jobKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.latest, key)
}

// snapshot gives each reading its present age, and leaves out those that have outlived their use.
func (r *readings) snapshot() routing.Readings {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := routing.Readings{Backends: map[string]routing.BackendReading{}, Inferences: map[string]routing.InferenceReading{}}
	now := time.Now()
	for key, value := range r.latest {
		age := now.Sub(value.taken)
		if age > value.lifetime {
			continue
		}
		if key.kind == inferenceJob {
			value.inference.Age = age
			all.Inferences[key.subject] = value.inference
			continue
		}
		backend := all.Backends[key.subject]
		if key.kind == healthJob {
			value.health.Age, backend.Health = age, &value.health
		} else {
			value.queue.Age, backend.Queue = age, &value.queue
		}
		all.Backends[key.subject] = backend
	}
	return all
}
