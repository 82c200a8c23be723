package collector

import (
	"context"
	"reflect"
	"time"

	"tradewind/internal/config"
	"tradewind/internal/egress"
	"tradewind/internal/routing"
)

type jobKind uint8

const (
	healthJob jobKind = iota
	queueJob
	inferenceJob
)

type jobKey struct {
	kind jobKind
	// subject is a backend's name, or a target's id for inference.
	subject string
}

// jobSpec is all that a job depends on. A reload restarts only the jobs whose spec it changed.
type jobSpec struct {
	fleet       string
	egress      config.Egress
	backendName string
	backend     config.Backend
	// model is the config's name and backendModel the backend's; only inference has them.
	model, backendModel string
}

// job is a goroutine that repeats one probe, so no probe ever overlaps its predecessor.
type job struct {
	spec   jobSpec
	cancel context.CancelFunc
	done   chan struct{}
}

func wantedJobs(cfg *config.Config) map[jobKey]jobSpec {
	wanted := map[jobKey]jobSpec{}
	if cfg == nil {
		return wanted
	}
	specFor := func(name string) jobSpec {
		return jobSpec{fleet: cfg.Fleet, egress: cfg.Egress, backendName: name, backend: cfg.Backends[name]}
	}
	for name, backend := range cfg.Backends {
		if backend.Probe.Health {
			wanted[jobKey{healthJob, name}] = specFor(name)
		}
		if backend.Probe.Metrics != nil {
			wanted[jobKey{queueJob, name}] = specFor(name)
		}
	}
	for name, model := range cfg.Models {
		for _, target := range model.Targets {
			spec := specFor(target.Backend)
			spec.model, spec.backendModel = name, target.Model
			if target.Model == "" && routing.Pattern(name).Exact() {
				spec.backendModel = name
			}
			if spec.backend.Probe.Inference > 0 && spec.backendModel != "" {
				wanted[jobKey{inferenceJob, routing.TargetID(name, target.Backend, target.Model)}] = spec
			}
		}
	}
	return wanted
}

// probe makes the running jobs those that cfg asks for. A nil config stops them all.
func (c *collector) probe(ctx context.Context, cfg *config.Config) {
	if cfg == c.probing {
		return
	}
	c.probing = cfg
	wanted := wantedJobs(cfg)
	for key, running := range c.jobs {
		if reflect.DeepEqual(running.spec, wanted[key]) {
			delete(wanted, key)
			continue
		}
		running.cancel()
		<-running.done
		delete(c.jobs, key)
	}
	if cfg == nil {
		return
	}
	network := egress.New(cfg.Egress)
	for key, spec := range wanted {
		c.jobs[key] = c.start(ctx, key, spec, network)
	}
	for id := range c.histories {
		if c.jobs[jobKey{inferenceJob, id}] == nil {
			delete(c.histories, id)
		}
	}
}

// prober is one job's work. It reports nothing once ctx has ended, since its failure is then not the backend's.
type prober interface {
	// probe returns the wait before the next.
	probe(ctx context.Context) time.Duration
}

func (c *collector) start(ctx context.Context, key jobKey, spec jobSpec, network egress.Network) *job {
	client := newClient(spec.backend, network)
	log := c.Log.With("backend", spec.backendName)
	var p prober
	switch key.kind {
	case healthJob:
		p = &healthProber{collector: c, client: client, log: log, name: key.subject}
	case queueJob:
		p = &queueProber{collector: c, client: client, log: log, name: key.subject}
	case inferenceJob:
		if c.histories[key.subject] == nil {
			c.histories[key.subject] = &paidHistory{}
		}
		p = &inferenceProber{
			collector: c, client: client, log: log.With("model", spec.model),
			id: key.subject, spec: spec, history: c.histories[key.subject],
		}
	}
	p = fitToReplicas(p, client)

	ctx, cancel := context.WithCancel(ctx)
	j := &job{spec: spec, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(j.done)
		defer c.readings.forget(key)
		defer client.close()
		for ctx.Err() == nil {
			select {
			case <-time.After(p.probe(ctx)):
			case <-ctx.Done():
			}
		}
	}()
	return j
}

// limiter bounds how many probes are in flight.
type limiter chan struct{}

// do waits for room and then calls f, whose time-out starts only now. It reports whether ctx is still alive,
// and so whether f's result means anything.
func (l limiter) do(ctx context.Context, timeout time.Duration, f func(context.Context)) bool {
	select {
	case l <- struct{}{}:
		defer func() { <-l }()
		timed, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		f(timed)
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
