//go:build chaos

package bench

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

const (
	partsRate   = 300
	openStreams = 20
	// outage is how long a killed part stays away, and aftermath how long the load goes on once it is back.
	outage, aftermath = 3 * time.Second, 2 * time.Second
)

// stage is a gateway whose own parts are about to fail.
type stage struct {
	*rig.Gateway
	backends fleet
	layout   layout
}

func TestOwnFailures(t *testing.T) {
	report := newTable(fmt.Sprintf("The gateway's own parts fail under %d requests a second, with %d streams open throughout. "+
		"The target is that none of either is lost.", limited(partsRate), openStreams),
		"Event", "Requests", "Lost", "Open streams lost", "First token P99 before", "P99 during", "")
	defer report.print()
	pause, reloads := scaled(time.Minute), max(int(100**scale), 1)

	t.Run("RedisPaused", func(t *testing.T) {
		redis := testbed.StartRedis(t)
		endure(t, report, fmt.Sprintf("Redis is paused for %.0f s", pause.Seconds()), rig.Options{Redis: redis}, func(stage) {
			redis.Freeze()
			time.Sleep(pause)
			redis.Thaw()
		})
	})
	t.Run("RedisRestarted", func(t *testing.T) {
		redis := testbed.StartRedis(t)
		endure(t, report, "Redis is restarted empty", rig.Options{Redis: redis}, func(stage) {
			redis.Stop()
			time.Sleep(outage)
			redis.Start()
		})
	})
	t.Run("RedisFailedOver", func(t *testing.T) {
		sentinel := testbed.StartSentinel(t)
		endure(t, report, "Redis's master is killed, and Sentinel fails over", rig.Options{RedisURL: sentinel.URL()},
			func(stage) { sentinel.Failover() })
	})
	t.Run("XDSKilled", func(t *testing.T) {
		endure(t, report, "xds is killed and restarted", rig.Options{}, func(s stage) {
			s.XDS.Kill()
			time.Sleep(outage)
			s.XDS.Start()
			rig.Eventually(t, "Envoy is back with xds", func() bool { return rig.Metric(s.Admin, "tradewind_envoys") == 1 })
		})
	})
	t.Run("ExtprocKilled", func(t *testing.T) {
		endure(t, report, "One of two extprocs is killed with -9, and restarted", rig.Options{}, func(s stage) {
			s.Extprocs[0].Kill()
			time.Sleep(outage)
			s.Extprocs[0].Start()
			s.Envoy.AwaitExtprocs(2)
		})
	})
	t.Run("Reloads", func(t *testing.T) {
		endure(t, report, fmt.Sprintf("The config is reloaded %d times", reloads), rig.Options{}, func(s stage) {
			// Each edit changes the routes and the routing record, and takes a backend away or brings it back.
			for n := range reloads {
				s.layout.target = func(index int) string { return fmt.Sprint("weight: ", 2+n+index) }
				s.Reconfigure(s.backends[:2+n%2].config(s.layout))
			}
		})
	})
}

// endure runs event under load, and adds a row to report.
func endure(t *testing.T, report *table, name string, options rig.Options, event func(stage)) {
	held := startHeldStreams(t)
	s := stage{backends: startFleet(t, quick, quick, quick), layout: layout{
		backends: fmt.Sprintf("held: {url: %q}", held.backend.URL), models: "held: {targets: [{backend: held}]}",
	}}
	options.Config = s.backends.config(s.layout)
	s.Gateway = startGateway(t, options)
	awaitSharing := func() {
		rig.Eventually(t, "both extprocs share their state", func() bool { return s.Metric("tradewind_state_shared") == 2 })
	}
	awaitSharing()

	held.open(t, s.Client)
	requests := openLoop(s.Client, limited(partsRate), halfStreamed(quick))
	defer requests.stop()
	time.Sleep(time.Second) // The first second opens connections, and would flatter the comparison.
	warm := time.Now()
	time.Sleep(warmUp)
	began := time.Now()
	event(s)
	ended := time.Now()
	awaitSharing()
	all, streams := requests.stopAfter(aftermath), held.finish()

	all.printLosses(name + ": lost requests")
	streams.printLosses(name + ": lost streams")
	report.add(name, len(all), all.lost(), streams.lost(),
		all.sentBetween(warm, began).firstToken(0.99), all.sentBetween(began, ended).firstToken(0.99),
		target(t, all.lost()+streams.lost() == 0, "%s, and nothing is lost", name))
}

// heldStreams send a token now and then, and don't end until they are told to.
type heldStreams struct {
	answer  canned
	backend *rig.Backend
	running atomic.Int64
	release func()
	load    *load
}

func startHeldStreams(t *testing.T) *heldStreams {
	const tokens, interval = 1000, 200 * time.Millisecond
	released := make(chan struct{})
	h := &heldStreams{release: sync.OnceFunc(func() { close(released) })}
	h.answer = canned{tokens: tokens, pace: func(_ *http.Request, token int, flush func()) {
		flush()
		if token == 2 {
			h.running.Add(1)
		}
		due := time.After(interval)
		if token == tokens-1 {
			due = nil
		}
		select {
		case <-due:
		case <-released:
		}
	}}
	h.backend = h.answer.start(t)
	t.Cleanup(h.release)
	return h
}

func (h *heldStreams) open(t *testing.T, client rig.Client) {
	stream := h.answer.call("held", 0, "held")
	stream.patience = time.Hour
	h.load = closedLoop(client, openStreams, 0, always(stream))
	h.load.stopping.Store(true) // One stream for each client.
	rig.Eventually(t, "the streams are running", func() bool { return h.running.Load() >= openStreams })
}

func (h *heldStreams) finish() results {
	h.release()
	return h.load.stop()
}
