package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"tradewind/internal/config"
	"tradewind/internal/events"
	"tradewind/internal/replicated"
	"tradewind/internal/store"
	"tradewind/xds"
)

// world is a cloud, a Redis and some xds replicas. Most tests run it in a synctest bubble, on a fake clock.
type world struct {
	*cloud
	config atomic.Pointer[config.Config]
	redis  atomic.Pointer[store.Store]
	outage atomic.Bool
	// real leaves the replicas their own probes and programs.
	real bool

	nodesMu sync.Mutex
	nodes   []*node
	named   int
}

const (
	commands       = "command: {start: [start], stop: [stop]}, ready_timeout: 30s, lost_after: 10s, drain_timeout: 2m"
	listedCommands = "command: {start: [start], stop: [stop], list: [list]}, ready_timeout: 30s, lost_after: 10s, drain_timeout: 2m"
)

// pools declares each "NAME REGION REPLICAS PRICE" with the same driver.
func pools(driver string, rows ...string) string {
	text := "pools:\n"
	for _, row := range rows {
		var name, region string
		var replicas, price int
		_, _ = fmt.Sscan(row, &name, &region, &replicas, &price) // A bad row fails the config.
		text += fmt.Sprintf("  %s: {region: %s, accelerator: H100, gpus: %d, price_per_gpu_hour: %d, driver: {%s}}\n", name, region, replicas*8, price, driver)
	}
	return text
}

func oss(replicas int, fields string) string {
	return fmt.Sprintf("deployments: {oss: {replicas: %d, accelerators: {H100: 8}, %s}}\n", replicas, fields)
}

func newWorld(t testing.TB, text string) *world {
	w := &world{cloud: newCloud(t)}
	w.inService = func(address string) bool {
		w.nodesMu.Lock()
		defer w.nodesMu.Unlock()
		return slices.ContainsFunc(w.nodes, func(n *node) bool { return n.serves(address) })
	}
	w.flush()
	w.edit(text)
	return w
}

func (w *world) edit(text string) {
	w.t.Helper()
	cfg, err := config.Parse("tradewind.yaml", []byte(`
regions: {virginia: {scope: US}, iowa: {scope: US}, oregon: {scope: US}, texas: {scope: US}, frankfurt: {scope: EUROPE}}
backends: {b: {url: "http://b.test/v1"}}
models: {m: {targets: [{backend: b}]}}
`+text))
	if err != nil {
		w.t.Fatal(err)
	}
	w.config.Store(cfg)
}

func (w *world) flush() { w.redis.Store(new(store.NewMemory())) }

// node is one xds replica.
type node struct {
	*Keeper
	store.Store
	world   *world
	folder  string
	crashed atomic.Bool
	shards  atomic.Pointer[[]xds.Shard]
	stop    func()
}

func (w *world) start(folder string) *node {
	w.t.Helper()
	w.named++
	n := &node{world: w, folder: folder}
	n.shards.Store(new([]xds.Shard))
	ctx, cancel := context.WithCancel(context.Background())
	var err error
	if n.Keeper, err = Open(ctx, Options{
		Replica: replicated.Replica{Name: fmt.Sprint("xds", w.named), Fleet: func() string { return "f" }, StateDir: folder, Store: n, Log: quiet},
		Shared:  !w.real, Config: w.config.Load, Events: events.NewLog(),
		Place: func(_ context.Context, shards []xds.Shard) error {
			n.shards.Store(&shards)
			return nil
		},
	}); err != nil {
		w.t.Fatal(err)
	}
	if !w.real {
		n.prober, n.runProgram = w.cloud, w.run
	}
	var running sync.WaitGroup
	w.nodesMu.Lock()
	defer w.nodesMu.Unlock()
	running.Go(func() { n.Run(ctx) })
	w.nodes, n.stop = append(w.nodes, n), func() {
		cancel()
		running.Wait()
		w.nodesMu.Lock()
		defer w.nodesMu.Unlock()
		w.nodes = slices.DeleteFunc(w.nodes, func(other *node) bool { return other == n })
	}
	w.t.Cleanup(n.stop)
	return n
}

// crash leaves the lease taken.
func (n *node) crash() {
	n.crashed.Store(true)
	n.stop()
}

var errOutage = errors.New("redis is away")

func (n *node) Exchange(ctx context.Context, fleet, board, member string, report []byte) (map[string][]byte, error) {
	if n.crashed.Load() || n.world.outage.Load() {
		return nil, errOutage
	}
	return (*n.world.redis.Load()).Exchange(ctx, fleet, board, member, report)
}

func (n *node) Lease(ctx context.Context, fleet, name, holder string, ttl time.Duration) (bool, error) {
	if n.crashed.Load() || n.world.outage.Load() {
		return false, errOutage
	}
	return (*n.world.redis.Load()).Lease(ctx, fleet, name, holder, ttl)
}

func (n *node) Release(ctx context.Context, fleet, name, holder string) error {
	if n.crashed.Load() {
		return errOutage
	}
	return (*n.world.redis.Load()).Release(ctx, fleet, name, holder)
}

func (n *node) Forget(ctx context.Context, fleet, board string, members ...string) error {
	return (*n.world.redis.Load()).Forget(ctx, fleet, board, members...)
}

func (n *node) serving() tally {
	counts := tally{}
	for _, s := range *n.shards.Load() {
		if len(s.Addresses) > 0 {
			counts[s.Deployment+"@"+s.Pool] = len(s.Addresses)
		}
	}
	return counts
}

func (t tally) total() (n int) {
	for _, count := range t {
		n += count
	}
	return n
}

func (n *node) story() string {
	var lines []string
	for _, e := range n.options.Events.Read(events.Query{}).Events {
		lines = append(lines, e.Time.Format("04:05 ")+e.Message)
	}
	return strings.Join(lines, "\n")
}

func (n *node) expectEvent(text string) {
	n.world.t.Helper()
	n.await("the event "+text, func() bool { return strings.Contains(n.story(), text) })
}

func (n *node) await(what string, holds func() bool) {
	n.world.t.Helper()
	patience := 4 * time.Minute
	if n.world.real {
		patience = 40 * time.Second
	}
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			n.world.t.Fatalf("waited in vain for %s: %v serve and %v run\n%s\n%+v", what, n.serving(), n.world.running(), n.story(), n.report())
		}
	}
}

// settle waits until exactly these replicas serve and run, with never fewer than least in service on the way.
func (n *node) settle(want tally, least int) {
	n.world.t.Helper()
	n.await(fmt.Sprint(want), func() bool {
		if n.serving().total() < least {
			n.world.t.Fatalf("only %v serve on the way to %v\n%s", n.serving(), want, n.story())
		}
		return maps.Equal(n.serving(), want) && maps.Equal(n.world.running(), want)
	})
}

// expectCalm fails if anything is started or stopped during a while.
func (w *world) expectCalm(while time.Duration) {
	w.t.Helper()
	var before, after [2]int
	w.with(func() { before = [2]int{w.starts, w.stops} })
	time.Sleep(while)
	if w.with(func() { after = [2]int{w.starts, w.stops} }); after != before {
		w.t.Fatalf("starts and stops went from %v to %v", before, after)
	}
}
