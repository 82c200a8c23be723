package overrides

import (
	"context"
	"encoding/json"
	"math"
	"reflect"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"tradewind/internal/replicated"
	"tradewind/internal/routing"
)

const (
	format = 1
	// expiryInterval is how late a disable may end.
	expiryInterval = 250 * time.Millisecond
	// progressSteps is how often a drain is checkpointed. Each time sends every extproc a record.
	progressSteps = 10
)

// Options connect a Keeper to its xds replica.
type Options struct {
	Replica replicated.Replica
	// Record builds a new record from the config in force, with no overrides.
	Record func() *routing.Record
	// Amend rolls out a change to the records and fallback routes, in place of the last.
	Amend   func(context.Context, func(*routing.Record)) error
	Metrics prometheus.Registerer
}

// Keeper takes orders, and keeps those of every replica in force on this one.
type Keeper struct {
	options Options
	entries *replicated.Map[Override]

	mu        sync.Mutex
	rolledOut []Override
}

// Open restores the overrides and rolls them out.
func Open(ctx context.Context, options Options) (*Keeper, error) {
	entries, err := replicated.Open[Override](ctx, options.Replica, "overrides", format)
	if err != nil {
		return nil, err
	}
	k := &Keeper{options: options, entries: entries, rolledOut: []Override{}}
	for _, kind := range []Kind{Disable, Drain, Weight} {
		promauto.With(options.Metrics).NewGaugeFunc(prometheus.GaugeOpts{
			Name: "tradewind_overrides", Help: "The operator's overrides in force.", ConstLabels: prometheus.Labels{"kind": string(kind)},
		}, func() (count float64) {
			for _, o := range k.List() {
				if o.Kind == kind {
					count++
				}
			}
			return count
		})
	}
	return k, k.rollOut(ctx)
}

// List returns the overrides in force, by backend.
func (k *Keeper) List() []Override {
	entries, _ := k.entries.Read()
	return inForce(entries, time.Now())
}

// Run follows the other replicas and the clock until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	var trading sync.WaitGroup
	defer trading.Wait()
	trading.Go(func() { k.entries.Run(ctx) })
	for ticks := time.Tick(expiryInterval); ctx.Err() == nil; {
		_, changed := k.entries.Read()
		if err := k.rollOut(ctx); err != nil {
			k.options.Replica.Log.Error("the overrides could not be rolled out", "error", err)
		}
		select {
		case <-changed:
		case <-ticks:
		case <-ctx.Done():
		}
	}
}

func (k *Keeper) rollOut(ctx context.Context) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	list := k.List()
	if reflect.DeepEqual(list, k.rolledOut) {
		return nil
	}
	if err := k.options.Amend(ctx, func(record *routing.Record) { apply(list, record) }); err != nil {
		return err
	}
	k.rolledOut = list
	described, err := json.Marshal(list)
	k.options.Replica.Log.Info("overrides applied", "in_force", string(described))
	return err
}

// NoteProgress checkpoints how far a drain has come, if that is a step further than before.
func (k *Keeper) NoteProgress(backend string, drain routing.Drain) error {
	drain.Moved = math.Floor(drain.Moved*progressSteps) / progressSteps
	return k.entries.Update(func(entries map[string]Override) (changes, error) {
		for _, o := range inForce(entries, time.Now()) {
			if o.Backend == backend && o.Drain != nil && o.Drain.ID == drain.ID && o.Drain.Moved < drain.Moved {
				return set(Override{Kind: progress, Backend: backend, Drain: &drain}), nil
			}
		}
		return nil, nil
	})
}

type changes = replicated.Changes[Override]

func set(o Override) changes {
	o.Since = time.Now().UTC().Truncate(time.Second)
	return changes{o.key(): &o}
}
