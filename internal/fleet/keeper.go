package fleet

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tradewind/internal/config"
	"tradewind/internal/events"
	"tradewind/internal/replicated"
	"tradewind/xds"
)

const placeRetry = time.Second

// Options connect a Keeper to its xds replica.
type Options struct {
	Replica replicated.Replica
	// Shared says that Replica's store reaches other processes.
	Shared bool
	Config func() *config.Config
	// Place puts a set of shards in force on this replica.
	Place   func(context.Context, []xds.Shard) error
	Events  *events.Log
	Metrics prometheus.Registerer
}

// Keeper serves the fleet's ready replicas on one xds replica, and reconciles while that replica has the lease.
type Keeper struct {
	options   Options
	state     *replicated.Map[deployment]
	endpoints *replicated.Map[registration]
	registry  registry
	own       *ownDrivers
	tenure    atomic.Pointer[tenure]

	prober     prober
	runProgram func(ctx context.Context, folder string, argv, env []string) (string, error)

	// inForce holds the addresses in placed, which only Open and serve use.
	inForce atomic.Pointer[map[string]bool]
	placed  []xds.Shard
}

// Open restores the state and places its shards. It starts and stops nothing.
func Open(ctx context.Context, options Options) (_ *Keeper, err error) {
	k := &Keeper{
		options: options, prober: httpProber{&http.Transport{DisableKeepAlives: true}},
		runProgram: programs{options.Replica.StateDir, make(chan struct{}, maxPrograms)}.run,
	}
	k.tenure.Store(&tenure{})
	k.inForce.Store(&map[string]bool{})
	if k.state, err = replicated.Open[deployment](ctx, options.Replica, stateName, stateFormat); err != nil {
		return nil, err
	}
	if k.endpoints, err = replicated.Open[registration](ctx, options.Replica, "endpoints", endpointsFormat); err != nil {
		return nil, err
	}
	if k.own, err = openOwnDrivers(options.Replica.StateDir); err != nil {
		return nil, err
	}
	if options.Metrics != nil {
		options.Metrics.MustRegister(metrics{k})
	}
	saved, _ := k.state.Read()
	return k, k.place(ctx, saved)
}

// Run works until ctx ends. The replicas run on.
func (k *Keeper) Run(ctx context.Context) {
	var jobs sync.WaitGroup
	for _, job := range []func(context.Context){k.state.Run, k.endpoints.Run, k.serve, k.lead} {
		jobs.Go(func() { job(ctx) })
	}
	jobs.Wait()
}

// serve follows the state, whichever replica writes it.
func (k *Keeper) serve(ctx context.Context) {
	var failure error
	for announced, _ := k.state.Read(); ctx.Err() == nil; {
		saved, changed := k.state.Read()
		before := failure
		var retry <-chan time.Time
		if failure = k.place(ctx, saved); failure != nil {
			retry = time.After(placeRetry)
		}
		if failure != nil && before == nil && ctx.Err() == nil {
			k.tell(events.Plan, true, "The ready replicas could not be given to Envoy: "+failure.Error()+".")
		}
		k.announce(announced, saved)
		announced = saved
		select {
		case <-changed:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

func (k *Keeper) place(ctx context.Context, saved state) error {
	var shards []xds.Shard
	addresses := map[string]bool{}
	for _, d := range inOrder(saved) {
		serving := []Phase{Ready}
		if d.count(Ready) == 0 {
			// Envoy may reach what the lease holder can't, and there is nothing better to try.
			serving = []Phase{Failing, Lost}
		}
		for _, s := range inOrder(d.Shards) {
			shard := xds.Shard{Deployment: s.Deployment, Pool: s.Pool, Region: s.Region}
			for r := range s.each(serving...) {
				shard.Addresses, addresses[r.Address] = append(shard.Addresses, r.Address), true
			}
			if s.Planned > 0 || len(s.Replicas) > s.count(Stopping) {
				shards = append(shards, shard)
			}
		}
	}
	if reflect.DeepEqual(shards, k.placed) {
		return nil
	}
	if err := k.options.Place(ctx, shards); err != nil {
		return err
	}
	k.placed = shards
	k.inForce.Store(&addresses)
	return nil
}

func (k *Keeper) serves(address string) bool { return (*k.inForce.Load())[address] }

// Report answers the plan call.
func (k *Keeper) Report(context.Context, url.Values) (Report, error) { return k.report(), nil }

func (k *Keeper) report() Report {
	all, _ := k.state.Read()
	cfg, report := k.options.Config(), Report{Paused: k.tenure.Load().problem, Deployments: []DeploymentReport{}}
	for name := range cfg.Deployments {
		all[name] = deployment{all[name].Shards, all[name].Shortfall}
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		d := all[name].report(name, cfg.Deployments[name].Replicas)
		report.Deployments, report.HourlyPrice = append(report.Deployments, d), report.HourlyPrice+d.HourlyPrice
	}
	return report
}

func (k *Keeper) tell(kind events.Kind, warning bool, message string) {
	level := slog.LevelInfo
	if warning {
		level = slog.LevelWarn
	}
	k.options.Replica.Log.Log(context.Background(), level, message)
	k.options.Events.Add(events.Event{Kind: kind, Warning: warning, Message: message})
}
