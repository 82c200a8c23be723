// Package collector probes backends for one gateway region and publishes what it sees to the extprocs.
package collector

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tradewind/internal/config"
	"tradewind/internal/spend"
	"tradewind/internal/store"
)

// Options is what a collector needs. Log, Metrics and Charge may be nil.
type Options struct {
	// Config returns the current config, which is a new value after each reload.
	Config func() *config.Config
	Store  store.Store
	Region string
	// Holder tells this collector from the region's others.
	Holder  string
	Log     *slog.Logger
	Metrics prometheus.Registerer
	Charge  Charger
}

// Charger books a paid probe of a target. The bill has neither its line nor its price yet.
type Charger func(targetID string, bill spend.Bill, ending *spend.Ending)

// timing holds every interval, so that tests can shorten them.
type timing struct {
	publish, lease, storeTimeout time.Duration
	// A provider behind TLS is probed less often than the operator's own server, to spare its rate limits.
	plainHealth, tlsHealth, healthRetry, healthTimeout time.Duration
	queue, queueBackoff, queueTimeout                  time.Duration
	inferenceTimeout                                   time.Duration
	readingLifetime                                    time.Duration
}

var defaultTiming = timing{
	publish: 500 * time.Millisecond, lease: 5 * time.Second, storeTimeout: 2 * time.Second,
	plainHealth: 2 * time.Second, tlsHealth: 15 * time.Second, healthRetry: 250 * time.Millisecond, healthTimeout: 5 * time.Second,
	queue: time.Second, queueBackoff: time.Minute, queueTimeout: 3 * time.Second,
	inferenceTimeout: 30 * time.Second,
	readingLifetime:  time.Minute,
}

// Each kind of probe has its own limit on how many run at once, so that one that hangs can't crowd out another.
const (
	maxHealthProbes = 256
	maxScrapes      = 128
	maxPaidProbes   = 32
)

type collector struct {
	Options
	timing   timing
	readings *readings
	metrics  *metrics

	healthSlots, queueSlots, inferenceSlots limiter
	// mayPay is set while the store confirms that no other collector is probing.
	mayPay atomic.Bool

	// Only Run's goroutine uses the rest.
	leading, storeFailing bool
	probing               *config.Config
	jobs                  map[jobKey]*job
	// histories outlive their jobs, which a reload or a lost lease ends.
	histories map[string]*paidHistory
}

// Run probes while it holds its region's lease, and returns when ctx ends.
func Run(ctx context.Context, o Options) { run(ctx, o, defaultTiming) }

func run(ctx context.Context, o Options, t timing) {
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler)).With("region", o.Region)
	c := &collector{
		Options: o, timing: t, readings: newReadings(),
		healthSlots: make(limiter, maxHealthProbes), queueSlots: make(limiter, maxScrapes), inferenceSlots: make(limiter, maxPaidProbes),
		jobs: map[jobKey]*job{}, histories: map[string]*paidHistory{},
	}
	c.metrics = newMetrics(c.readings)
	if o.Metrics != nil {
		if err := o.Metrics.Register(c.metrics); err != nil {
			c.Log.Warn("probe metrics are not exported", "error", err)
		} else {
			defer o.Metrics.Unregister(c.metrics)
		}
	}

	ticker := time.NewTicker(t.publish)
	defer ticker.Stop()
	for ctx.Err() == nil {
		if cfg := c.Config(); cfg != nil {
			c.step(ctx, cfg)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
	c.resign(context.WithoutCancel(ctx))
}

func (c *collector) leaseName() string { return "probe:" + c.Region }

// step renews the lease, makes the probes fit the config and publishes. While the store fails the collector
// keeps its role, so that a leader has fresh readings when the store is back.
func (c *collector) step(ctx context.Context, cfg *config.Config) {
	storeCtx, cancel := context.WithTimeout(ctx, c.timing.storeTimeout)
	defer cancel()
	held, err := c.Store.Lease(storeCtx, cfg.Fleet, c.leaseName(), c.Holder, c.timing.lease)
	if err == nil && held != c.leading {
		c.leading = held
		if held {
			c.Log.Info("took the lease to probe backends")
		} else {
			c.Log.Info("another collector has the lease to probe backends")
		}
	}
	if c.leading {
		c.probe(ctx, cfg)
	} else {
		c.probe(ctx, nil)
	}
	if held {
		err = c.publish(storeCtx, cfg.Fleet)
	}
	c.mayPay.Store(held && err == nil)

	if failing := err != nil; failing != c.storeFailing && ctx.Err() == nil {
		c.storeFailing = failing
		if failing {
			c.Log.Warn("the collector can't use the store; readings are not shared and paid probes wait", "error", err)
		} else {
			c.Log.Info("the collector can use the store again")
		}
	}
}

func (c *collector) publish(ctx context.Context, fleet string) error {
	report, err := json.Marshal(c.readings.snapshot())
	if err == nil {
		_, err = c.Store.Exchange(ctx, fleet, store.ProbesBoard, store.RegionMember(c.Region), report)
	}
	return err
}

// resign lets another collector take over at once. If the release fails, the lease soon expires.
func (c *collector) resign(ctx context.Context) {
	last := c.probing
	c.probe(ctx, nil)
	if last != nil {
		ctx, cancel := context.WithTimeout(ctx, c.timing.storeTimeout)
		defer cancel()
		_ = c.Store.Release(ctx, last.Fleet, c.leaseName(), c.Holder)
	}
}
