package fleet

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	"tradewind/internal/config"
	"tradewind/internal/events"
	"tradewind/internal/placement"
	"tradewind/internal/replicated"
)

const (
	passInterval = 250 * time.Millisecond
	maxVisits    = 256
)

// term is one replica's time as the lease holder. All that it keeps in memory can be learnt again.
type term struct {
	*Keeper
	id      string
	drivers map[string]driver

	config *config.Config
	// edition counts the edits to the pools, the deployments and the planner's settings.
	edition  int
	problem  placement.Problem
	outposts map[place]*outpost
	watches  map[string]*watch
	// plannedFor is what the saved plan was made from, or nil if it must be made again.
	plannedFor *conditions
	planErr    error
	// untold says that the other replicas may not have the saved state yet.
	untold bool

	visiting sync.WaitGroup
	slots    chan struct{}
	mu       sync.Mutex
	returned []*visit
}

// pass is one round of decisions, made on a copy of the state.
type pass struct {
	*term
	state state
	now   time.Time
}

// run returns when ctx ends, or when it finds that another replica has acted while this one was paused.
func (t *term) run(ctx context.Context) {
	var failure error
	var changedInPause <-chan struct{}
	for ticks := time.Tick(passInterval); ; {
		switch mayAct := t.mayAct(); {
		case !mayAct && changedInPause == nil:
			_, changedInPause = t.state.Read()
			clear(t.watches)
		case mayAct && closed(changedInPause):
			return
		case mayAct:
			before := failure
			changedInPause, failure = nil, t.step(ctx)
			if failure != nil && before == nil && ctx.Err() == nil && !errors.Is(failure, errOvertaken) {
				t.tell(events.Plan, true, "No replica is started or stopped for now: "+failure.Error()+".")
			}
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

func (t *term) step(ctx context.Context) error {
	saved, changed := t.state.Read()
	p := pass{t, state(saved).clone(), time.Now().UTC()}
	p.follow(t.options.Config())
	t.mu.Lock()
	returned := t.returned
	t.returned = nil
	t.mu.Unlock()
	for _, v := range returned {
		p.absorb(v)
	}
	p.promote()
	planned, planErr := p.replan()
	if planned {
		p.steer()
	}
	p.tidy()
	if err := p.save(ctx, saved, changed); err != nil {
		t.plannedFor = nil
		return err
	}
	p.dispatch(ctx)
	return planErr
}

var errOvertaken = errors.New("the state or the lease changed during the pass")

// save comes before any action, on disk and on the other replicas, so that whoever acts next knows of it.
func (p pass) save(ctx context.Context, saved state, changed <-chan struct{}) error {
	changes := replicated.Changes[deployment]{}
	for name := range saved {
		if _, kept := p.state[name]; !kept {
			changes[name] = nil
		}
	}
	for name, d := range p.state {
		if !reflect.DeepEqual(d, saved[name]) {
			changes[name] = &d
		}
	}
	err := p.Keeper.state.Update(func(map[string]deployment) (replicated.Changes[deployment], error) {
		if closed(changed) || !p.mayAct() {
			return nil, errOvertaken
		}
		return changes, nil
	})
	if p.untold = p.untold || len(changes) > 0; err == nil && p.untold {
		err = p.Keeper.state.Trade(ctx)
		p.untold = err != nil
	}
	return err
}
