package fleet

import (
	"context"
	"crypto/rand"
	"sync"
	"time"
)

const (
	leaseName     = "plan"
	leaseLength   = 5 * time.Second
	leaseInterval = time.Second
	// trustedFor ends before the lease does, even if the clocks run at different rates.
	trustedFor = leaseLength - time.Second
	// settling is how long a new holder waits. A flush of Redis frees the lease at once, and the old holder needs
	// this long to find out, and to publish its state again.
	settling = 2 * leaseInterval
)

// tenure is when this replica may act.
type tenure struct {
	from, until time.Time
	// problem is why the lease could not be asked for.
	problem string
}

func (k *Keeper) mayAct() bool {
	held, now := k.tenure.Load(), time.Now()
	return !now.Before(held.from) && now.Before(held.until)
}

// lead competes for the lease until ctx ends. While the store fails, a term is only paused, so that commands that
// have run for minutes are not cut short. It ends when another replica is known to have the lease.
func (k *Keeper) lead(ctx context.Context) {
	var resign func()
	for ticks := time.Tick(leaseInterval); ctx.Err() == nil; {
		k.own.note(k.options.Config()) // The lease may come only after a pool has left the config.
		switch held, err := k.renew(ctx); {
		case held && resign == nil:
			resign = k.beginTerm(ctx)
		case !held && err == nil && resign != nil:
			resign()
			resign = nil
		}
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
	if resign != nil {
		resign()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseInterval)
		defer cancel()
		_ = k.options.Replica.Store.Release(ctx, k.options.Replica.Fleet(), leaseName, k.options.Replica.Name) // Or it expires.
	}
}

func (k *Keeper) renew(ctx context.Context) (held bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, leaseInterval)
	defer cancel()
	self, asked, next := k.options.Replica, time.Now(), *k.tenure.Load()
	if saved, _ := k.state.Read(); len(saved) > 0 || len(k.options.Config().Pools) > 0 {
		held, err = self.Store.Lease(ctx, self.Fleet(), leaseName, self.Name, leaseLength)
	}
	switch {
	case err != nil:
		next.problem = "Redis can't be reached, so no xds holds the lease to start and stop replicas"
	case !held:
		next = tenure{}
	case time.Now().Before(next.until) || !k.options.Shared:
		next = tenure{from: next.from, until: asked.Add(trustedFor)}
	default:
		next = tenure{from: time.Now().Add(settling), until: asked.Add(trustedFor)}
	}
	k.tenure.Store(&next)
	return held, err
}

// beginTerm returns a function that ends the term and waits for all that it started.
func (k *Keeper) beginTerm(ctx context.Context) (resign func()) {
	ctx, cancel := context.WithCancel(ctx)
	k.options.Replica.Log.Info("took the lease to start and stop replicas")
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			k.serveTerm(ctx)
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func (k *Keeper) serveTerm(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	t, commands := k.newTerm(ctx)
	t.run(ctx)
	cancel()
	t.visiting.Wait()
	commands.running.Wait()
}

func (k *Keeper) newTerm(ctx context.Context) (*term, *commandDriver) {
	id := rand.Text()[:8]
	commands := &commandDriver{lifetime: ctx, term: id, run: k.runProgram, jobs: map[string]*job{}}
	return &term{
		Keeper: k, id: id, untold: true, outposts: map[place]*outpost{}, watches: map[string]*watch{}, slots: make(chan struct{}, maxVisits),
		drivers: map[string]driver{"command": commands, "kubernetes": &kubernetesDriver{}, "manual": manualDriver{k.registered}},
	}, commands
}
