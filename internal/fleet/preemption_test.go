//go:build placement

package fleet

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"tradewind/internal/config"
	"tradewind/internal/events"
	"tradewind/internal/replicated"
	"tradewind/internal/store"
	"tradewind/xds"
)

const (
	replayReplicas = 12
	// replayPoolSize is a spot pool's GPUs when its trace is at its peak.
	replayPoolSize = 16
	replayLoadTime = 5 * time.Minute
	// The shortest trace just holds both.
	replayWarmUp, replayLength = 30 * time.Minute, 10 * time.Hour
)

// spotMarket stands behind the command driver. It takes machines away as a pool's stock falls, and refuses a start
// when there is none.
type spotMarket struct {
	mu       sync.Mutex
	stock    map[string]int
	machines []rental
	starts   int
	// served holds the addresses that Envoy would have.
	served []string
}

type rental struct {
	name, pool string
	readyAt    time.Time
}

func (r rental) address() string { return r.name + ".test:8000" }

func (m *spotMarket) run(_ context.Context, _ string, argv, env []string) (string, error) {
	given := func(name string) string {
		prefix := "TRADEWIND_" + name + "="
		return env[slices.IndexFunc(env, func(pair string) bool { return strings.HasPrefix(pair, prefix) })][len(prefix):]
	}
	r := rental{given("REPLICA"), given("POOL"), time.Now().Add(replayLoadTime)}
	m.mu.Lock()
	defer m.mu.Unlock()
	if argv[0] == "stop" {
		m.machines = slices.DeleteFunc(m.machines, func(other rental) bool { return other.name == r.name })
		return "", nil
	}
	if m.machines = append(m.machines, r); m.reclaim() {
		return "", errors.New("out of stock")
	}
	m.starts++
	return r.address(), nil
}

// reclaim needs mu held. It takes the newest machines from each pool that has more than its stock.
func (m *spotMarket) reclaim() (took bool) {
	before, inPool := len(m.machines), map[string]int{}
	m.machines = slices.DeleteFunc(m.machines, func(r rental) bool {
		inPool[r.pool]++
		stock, spot := m.stock[r.pool]
		return spot && inPool[r.pool] > stock
	})
	return len(m.machines) < before
}

func (m *spotMarket) health(_ context.Context, address, _ string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if slices.ContainsFunc(m.machines, func(r rental) bool { return r.address() == address && !time.Now().Before(r.readyAt) }) {
		return ""
	}
	return "no answer"
}

func (m *spotMarket) unfinished(context.Context, string, config.Backend) (int, bool) { return 0, true }

func (m *spotMarket) place(_ context.Context, shards []xds.Shard) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.served = nil
	for _, s := range shards {
		m.served = append(m.served, s.Addresses...)
	}
	return nil
}

// advance follows the traces to a moment. A replica counts as ready if it is alive and Envoy has it.
func (m *spotMarket) advance(cfg *config.Config, traces map[string]stockTrace, at time.Duration) (ready int, hourlyPrice float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for pool, trace := range traces {
		m.stock[pool] = int(math.Round(replayPoolSize * trace.shareAt(at)))
	}
	m.reclaim()
	for _, r := range m.machines {
		if hourlyPrice += cfg.Pools[r.pool].PricePerGPUHour; slices.Contains(m.served, r.address()) {
			ready++
		}
	}
	return min(ready, replayReplicas), hourlyPrice
}

// replayOutcome has means over time.
type replayOutcome struct {
	ready, whole, hourlyPrice float64
	fewest, starts            int
}

// replay runs the real reconciler and planner, with their defaults, on a fake clock.
func replay(t *testing.T, pools string, traces map[string]stockTrace) replayOutcome {
	cfg, err := config.Parse("tradewind.yaml", fmt.Appendf(nil,
		"pools:\n%sdeployments: {oss: {replicas: %d, accelerators: {A100: 1}}}\nmodels: {m: {targets: [{deployment: oss}]}}", pools, replayReplicas))
	if err != nil {
		t.Fatal(err)
	}
	outcome := replayOutcome{fewest: replayReplicas}
	synctest.Test(t, func(t *testing.T) {
		market := &spotMarket{stock: map[string]int{}}
		market.advance(cfg, traces, 0)
		keeper, err := Open(t.Context(), Options{
			Replica: replicated.Replica{Name: "xds", Fleet: func() string { return "f" }, StateDir: t.TempDir(), Store: store.NewMemory(), Log: quiet},
			Config:  func() *config.Config { return cfg }, Events: events.NewLog(), Place: market.place,
		})
		if err != nil {
			t.Fatal(err)
		}
		keeper.prober, keeper.runProgram = market, market.run
		keeper.tenure.Store(&tenure{until: time.Now().Add(replayWarmUp + 2*replayLength)})
		term, _ := keeper.newTerm(t.Context())

		// At its own pace of four passes a second, the reconciler would take minutes over each replay.
		const step = 3 * time.Second
		const share = float64(step) / float64(replayLength)
		for at := step; at <= replayWarmUp+replayLength; at += step {
			time.Sleep(step)
			stepErr := term.step(t.Context())
			saved, _ := keeper.state.Read()
			if err := errors.Join(stepErr, keeper.place(t.Context(), saved)); err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
			if ready, price := market.advance(cfg, traces, at); at > replayWarmUp {
				outcome.ready += share * float64(ready)
				outcome.whole += share * float64(ready/replayReplicas)
				outcome.hourlyPrice += share * price
				outcome.fewest, outcome.starts = min(outcome.fewest, ready), market.starts
			}
		}
	})
	return outcome
}

func TestPlacementOverRegionsRidesOutPreemptions(t *testing.T) {
	regions := []struct{ name, trace string }{
		{"us-east1", "a100x1-east1b.txt"}, {"us-central1", "v100x1-east1c.txt"}, {"europe-west4", "p3-trace.csv"}, {"asia-northeast3", "g4dn-trace.csv"},
	}
	prices, traces := a100Prices(t), map[string]stockTrace{}
	pool := func(name, region, tier string, price float64) string {
		return fmt.Sprintf("  %s: {region: %s, accelerator: A100, gpus: %d, gpus_per_node: 1, tier: %s, price_per_gpu_hour: %v, "+
			"driver: {command: {start: [start], stop: [stop]}}}\n", name, region, replayPoolSize, tier, price)
	}
	measure := func(name, pools string) replayOutcome {
		o := replay(t, pools, traces)
		t.Logf("%-32s ready %5.2f, fewest %2d, all for %5.1f%% of the time; $%.2f an hour, $%.2f for each ready replica; %d starts",
			name, o.ready, o.fewest, 100*o.whole, o.hourlyPrice, o.hourlyPrice/o.ready, o.starts)
		return o
	}
	everywhere, alone := "", 0.0
	for _, r := range regions {
		traces[r.name] = readStockTrace(t, r.trace)
		spot := pool(r.name, r.name, "spot", prices[r.name].Spot)
		everywhere += spot
		alone += measure(r.name, spot).ready / float64(len(regions))
		measure(r.name+" and on-demand", spot+pool("on-demand", r.name, "on-demand", prices[r.name].OnDemand))
	}
	if global := measure("GLOBAL", everywhere); global.ready <= alone {
		t.Errorf("GLOBAL keeps %.2f replicas ready, and one region %.2f on average", global.ready, alone)
	}
}
