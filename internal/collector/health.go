package collector

import (
	"context"
	"log/slog"
	"net/http"
	"time"
)

const (
	// failuresToBeDown keeps one lost packet from taking a backend's traffic away.
	failuresToBeDown = 2
	// maxModelList is how much is read so that the connection can be used again.
	maxModelList = 64 << 10
)

// healthProber lists a backend's models, which is free everywhere. Any status below 500 shows that the backend
// is there: many have no such page, or keep it from keys that may still call a model.
type healthProber struct {
	*collector
	client   *client
	log      *slog.Logger
	name     string
	failures int
}

func (p *healthProber) probe(ctx context.Context) time.Duration {
	var r result
	if !p.healthSlots.do(ctx, p.timing.healthTimeout, func(ctx context.Context) {
		r = p.client.send(ctx, p.client.apiURL("/models"), p.client.headers(), nil, maxModelList)
	}) {
		return 0
	}

	problem := ""
	if r.isDown() {
		problem = r.describe()
		p.failures++
		if p.failures < failuresToBeDown {
			return p.timing.healthRetry
		}
		if p.failures == failuresToBeDown {
			p.log.Warn("backend is down", "problem", problem)
		}
	} else {
		if p.failures >= failuresToBeDown {
			p.log.Info("backend is up again")
		}
		p.failures = 0
	}
	p.readings.setHealth(p.name, problem, p.timing.readingLifetime)
	return p.interval()
}

func (r result) isDown() bool { return r.status == 0 || r.status >= http.StatusInternalServerError }

func (p *healthProber) interval() time.Duration {
	if p.client.backend.URL.Scheme == "https" {
		return jittered(p.timing.tlsHealth)
	}
	return jittered(p.timing.plainHealth)
}
