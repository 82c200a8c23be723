package status

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"tradewind/internal/boards"
	"tradewind/internal/inquiry"
	"tradewind/internal/overrides"
	"tradewind/internal/replicated"
	"tradewind/internal/routing"
	"tradewind/xds"
)

const (
	readInterval = 250 * time.Millisecond
	// readTimeout allows for a Redis on another continent.
	readTimeout = time.Second
)

// NoRedis is why a replica that runs apart from its extprocs is blind for good.
const NoRedis = "the config names no redis, so xds can't see the extprocs' reports"

// Options are what a Watcher looks at.
type Options struct {
	Replica replicated.Replica
	// HasRedis is false when Replica's store is in memory.
	HasRedis  bool
	Region    string
	Server    *xds.Server
	Overrides *overrides.Keeper
	Inquiries *inquiry.Hub
}

// Watcher learns what the extprocs know, with a router of its own that never picks. It also checkpoints the
// progress of drains.
type Watcher struct {
	options Options
	router  *routing.Router
	record  atomic.Pointer[routing.Record]

	traffic traffic

	mu   sync.Mutex
	seen sighting
}

// sighting is the outcome of one read. It is replaced, never changed.
type sighting struct {
	err        error
	extprocs   map[string]heardFrom
	readings   routing.Readings
	readingsAt time.Time
	// rates is by target id.
	rates map[string]float64
}

type heardFrom struct {
	report *routing.Report
	at     time.Time
}

// NewWatcher returns a Watcher that knows nothing until it runs.
func NewWatcher(options Options) *Watcher {
	return &Watcher{options: options, router: routing.NewRouter(time.Now, rand.New(rand.NewPCG(0, 0)))}
}

// Run watches until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	var following sync.WaitGroup
	defer following.Wait()
	following.Go(func() {
		_ = w.options.Server.FollowRecords(ctx, w.options.Region, func(record *routing.Record) error { // It ends only with ctx.
			w.router.Load(record)
			w.record.Store(record)
			return nil
		})
	})
	reader := &boards.Reader{Store: w.options.Replica.Store, Router: w.router, Name: w.options.Replica.Name}
	var failure error
	for ticks := time.Tick(readInterval); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		if record := w.record.Load(); record != nil {
			w.read(ctx, reader, record)
			before := failure
			if failure = w.checkpointDrains(); failure != nil && before == nil {
				w.options.Replica.Log.Error("a drain's progress can't be saved", "error", failure)
			}
		}
	}
}

func (w *Watcher) read(ctx context.Context, reader *boards.Reader, record *routing.Record) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	err := reader.Trade(ctx, record, nil)
	rates := w.traffic.follow(record, reader.Reports, time.Now())

	w.mu.Lock()
	defer w.mu.Unlock()
	extprocs := make(map[string]heardFrom, len(reader.Reports))
	for name, report := range reader.Reports {
		if extprocs[name] = w.seen.extprocs[name]; extprocs[name].report == nil || extprocs[name].report.Sequence != report.Sequence {
			extprocs[name] = heardFrom{report, time.Now()}
		}
	}
	w.seen = sighting{err, extprocs, reader.Readings, reader.ReadingsAt, rates}
}

// checkpointDrains takes a backend to have come as far as its slowest target.
func (w *Watcher) checkpointDrains() (err error) {
	slowest := map[string]routing.Drain{}
	for _, s := range w.router.Mirror() {
		name, drain := s.Target.BackendName, s.Target.Backend.Drain
		if known, seen := slowest[name]; drain != nil && (!seen || s.Moved < known.Moved) {
			slowest[name] = routing.Drain{ID: drain.ID, Rate: drain.Rate, Moved: s.Moved}
		}
	}
	for name, drain := range slowest {
		err = cmp.Or(w.options.Overrides.NoteProgress(name, drain), err)
	}
	return err
}
