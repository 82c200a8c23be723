package canary

import (
	"cmp"
	"context"
	"reflect"
	"sync"
	"time"

	"tradewind/internal/config"
	"tradewind/internal/replicated"
	"tradewind/internal/routing"
)

const (
	format    = 1
	leaseName = "canary"
	leaseTime = 5 * time.Second
)

// Options connect a Keeper to its xds replica.
type Options struct {
	Replica replicated.Replica
	Config  func() *config.Config
	// Amend rolls out a change to the records and routes, in place of the last.
	Amend func(context.Context, func(*routing.Record)) error
	// Blind says why the extprocs' reports can't be seen, or is empty.
	Blind func() string
	Clock func() time.Time
}

// Keeper takes orders, keeps every replica's canaries in force on this one, and judges them while it has the lease.
type Keeper struct {
	options Options
	entries *replicated.Map[Canary]

	mu        sync.Mutex
	rolledOut []Canary
}

// Open restores the canaries and rolls them out.
func Open(ctx context.Context, options Options) (*Keeper, error) {
	entries, err := replicated.Open[Canary](ctx, options.Replica, "canaries", format)
	if err != nil {
		return nil, err
	}
	k := &Keeper{options: options, entries: entries}
	return k, k.rollOut(ctx)
}

func (k *Keeper) book() book {
	entries, _ := k.entries.Read()
	return entries
}

// Run follows the config, the other replicas and the tallies until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	var trading sync.WaitGroup
	defer trading.Wait()
	trading.Go(func() { k.entries.Run(ctx) })
	var failure error
	for ticks := time.Tick(beat); ctx.Err() == nil; {
		_, changed := k.entries.Read()
		before := failure
		if failure = k.advance(ctx); failure != nil && before == nil {
			k.options.Replica.Log.Error("a canary can't be moved on", "error", failure)
		}
		select {
		case <-changed:
		case <-ticks:
		case <-ctx.Done():
		}
	}
}

func (k *Keeper) advance(ctx context.Context) error {
	return cmp.Or(k.followConfig(), k.judge(ctx), k.rollOut(ctx))
}

func (k *Keeper) rollOut(ctx context.Context) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	canaries := k.book().all()
	if reflect.DeepEqual(canaries, k.rolledOut) {
		return nil
	}
	err := k.options.Amend(ctx, func(record *routing.Record) {
		for _, c := range canaries {
			c.applyTo(record)
		}
	})
	if err == nil {
		k.rolledOut = canaries
	}
	return err
}

// write records what decide makes of a model's latest canary, unless that is nothing.
func (k *Keeper) write(model string, decide func(c Canary, found bool) (changes, error)) error {
	var written changes
	err := k.entries.Update(func(entries map[string]Canary) (_ changes, err error) {
		written, err = decide(book(entries).latest(model))
		return written, err
	})
	if err != nil {
		return err
	}
	for _, c := range written {
		k.options.Replica.Log.Info("canary "+string(c.State), "model", c.Model, "strategy", c.New.Strategy, "percent", c.Steps[c.Step], "reason", c.Reason)
	}
	return nil
}

// rewrite records changes that were made from seen, unless something else has happened to that canary since.
func (k *Keeper) rewrite(seen Canary, made changes) error {
	return k.write(seen.Model, func(c Canary, _ bool) (changes, error) {
		if !reflect.DeepEqual(c, seen) {
			return nil, nil
		}
		return made, nil
	})
}

// followConfig needs no lease, so that an edit ends a canary while Redis is away too.
func (k *Keeper) followConfig() (err error) {
	for _, seen := range k.book().all() {
		if reason := overtaken(&seen, k.options.Config()); reason != "" {
			c := seen
			c.yieldToConfig(Ended, reason, k.options.Clock())
			err = cmp.Or(err, k.rewrite(seen, ordered(c)))
		}
	}
	return err
}

// overtaken says why the config no longer leaves room for a canary, if it doesn't.
func overtaken(c *Canary, cfg *config.Config) string {
	switch model, exists := cfg.Models[c.Model]; {
	case !c.overridesConfig():
		return ""
	case !exists:
		return "the model was removed from the config"
	case model.Policy() == c.Configured:
		err := cfg.CheckStrategy(c.Model, c.InForce().Strategy)
		if c.State == Running {
			err = cmp.Or(err, cfg.CheckStrategy(c.Model, c.New.Strategy))
		}
		if err != nil {
			return "after an edit of the config, " + err.Error()
		}
		return ""
	case model.Policy() == c.New:
		return "its policy is now the config's"
	default:
		return "the model's strategy or tuning was edited in the config"
	}
}

func (k *Keeper) judge(ctx context.Context) (err error) {
	running := k.book().running()
	if len(running) == 0 {
		return nil
	}
	sums := k.talliesToJudge(ctx, running)
	for _, seen := range running {
		if c, t := seen, sums[seen.round()]; t != nil && c.judge(t, k.options.Config().Models[c.Model].SLO, k.options.Clock()) {
			err = cmp.Or(err, k.rewrite(seen, judged(c)))
		}
	}
	return err
}

// talliesToJudge returns none unless this replica is the judge and can see. Status tells the operator of an outage.
func (k *Keeper) talliesToJudge(ctx context.Context, running []Canary) tallies {
	ctx, cancel := context.WithTimeout(ctx, 3*storeTimeout)
	defer cancel()
	replica := k.options.Replica
	if held, err := replica.Store.Lease(ctx, replica.Fleet(), leaseName, replica.Name, leaseTime); err != nil || !held || k.options.Blind() != "" {
		return nil
	}
	sums, idle, err := gather(ctx, replica.Store, replica.Fleet(), running)
	if err != nil {
		return nil
	}
	_ = replica.Store.Forget(ctx, replica.Fleet(), board, idle...) // What is left is found idle again.
	return sums
}
