package collector

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"time"

	"tradewind/internal/routing"
)

// paidHistory is what a target's paid probes must remember across reloads and lost leases.
type paidHistory struct {
	last time.Time
	// needsCompletionLimit is set once the model has asked for max_completion_tokens.
	needsCompletionLimit bool
}

// inferenceProber times a one-token request to one target. It alone costs money.
type inferenceProber struct {
	*collector
	client  *client
	log     *slog.Logger
	id      string
	spec    jobSpec
	history *paidHistory
	outcome outcome
}

func (p *inferenceProber) probe(ctx context.Context) time.Duration {
	interval := p.spec.backend.Probe.Inference
	if wait := time.Until(p.history.last.Add(interval)); wait > 0 {
		return wait
	}
	if !p.mayPay.Load() {
		return p.timing.publish
	}
	var (
		claimed bool
		v       verdict
	)
	alive := p.inferenceSlots.do(ctx, p.timing.inferenceTimeout, func(ctx context.Context) {
		if claimed = p.mayPay.Load() && p.claim(ctx, interval); claimed {
			p.history.last = time.Now()
			v = p.requestOneToken(ctx)
		}
	})
	if !claimed {
		return interval / 10
	}
	if !alive {
		v.outcome = abandoned
	}
	p.metrics.countPaidProbe(p.spec.backendName, p.spec.model, v)
	if alive {
		p.record(v, interval)
	}
	return 0
}

// claim takes this interval's one probe. It is a lease that nobody can renew or release, so it binds a restarted
// collector and the next leader alike. Its name holds the interval, or a shorter one would wait out the longer.
func (p *inferenceProber) claim(ctx context.Context, interval time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, p.timing.storeTimeout)
	defer cancel()
	name := fmt.Sprintf("paid:%s:%s:%s", p.Region, p.id, interval)
	held, err := p.Store.Lease(ctx, p.spec.fleet, name, rand.Text(), interval)
	return held && err == nil
}

func (p *inferenceProber) record(v verdict, interval time.Duration) {
	if v.outcome != p.outcome {
		p.outcome = v.outcome
		switch v.outcome {
		case answered:
			p.log.Info("inference probe is answered")
		case failed:
			p.log.Warn("inference probe fails", "problem", v.problem)
		default:
			p.log.Info("inference probe gives no reading", "problem", v.problem)
		}
	}
	if v.outcome == inconclusive {
		p.readings.forget(jobKey{inferenceJob, p.id})
		return
	}
	// A count would start again with each leader, and could repeat the last one's number.
	reading := routing.InferenceReading{Sequence: uint64(p.history.last.UnixNano()), Took: v.took, Problem: v.problem}
	p.readings.setInference(p.id, reading, interval+p.timing.readingLifetime)
}
