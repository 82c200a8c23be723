package collector

import (
	"context"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"

	"tradewind/internal/config"
	"tradewind/internal/mock"
	"tradewind/internal/routing"
	"tradewind/internal/store"
	"tradewind/internal/testbed"
)

func (r *rig) useRedis() *testbed.Redis {
	server := testbed.StartRedis(r.t)
	shared, err := store.Open(server.URL())
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { _ = shared.Close() })
	r.store = shared
	return server
}

func TestNothingIsPaidForByDefault(t *testing.T) {
	backend, seen := serve(t, mock.New(mock.Options{}))
	cfg, err := config.Parse("tradewind.yaml", []byte(
		"backends: {a: {url: '"+backend.URL.String()+"'}}\nmodels: {m: {targets: [{backend: a}]}}\n"))
	if err != nil {
		t.Fatal(err)
	}
	cfg.Fleet = fleet
	r := newRig(t, nil)
	r.config.Store(cfg)
	r.start("one")
	r.await("the mock's queue", func(all routing.Readings) bool { return all.Backends["a"].Queue != nil })
	seen.awaitHealthProbes(t)
	equal(t, "POSTs", len(seen.calls("POST")), 0)
}

func TestTwoCollectorsProbeOnceAndAHandoverIsFree(t *testing.T) {
	backend, seen := serve(t, mock.New(mock.Options{}))
	backend.Probe.Inference = never
	clock, ticks := serve(t, http.NotFoundHandler())
	r := newRig(t, map[string]config.Backend{"a": backend, "clock": clock})
	r.useRedis()
	r.timing.queue = never
	stopFirst := r.start("one")
	r.await("a paid probe", hasInference)
	r.start("two")
	ticks.awaitHealthProbes(t)
	equal(t, "leaders", r.logged("took the lease"), 1)
	eventually(t, "the leader's scrape alone", func() bool { return len(seen.calls("GET /metrics")) == 1 })

	stopFirst()
	eventually(t, "the second to take over", func() bool { return len(seen.calls("GET /metrics")) == 2 })
	ticks.awaitHealthProbes(t)
	equal(t, "paid probes", len(seen.calls("POST")), 1)
}

func TestLosingTheLeaseStopsTheProbes(t *testing.T) {
	backend, _ := serve(t, mock.New(mock.Options{}))
	r := newRig(t, map[string]config.Backend{"a": backend})
	server := r.useRedis()
	r.start("one")
	r.awaitHealth("a", "")
	server.Client().Set(t.Context(), "tradewind:v1:{main}:lease:probe:eu", "two", never)
	eventually(t, "its series to end", func() bool {
		families, err := r.metrics.Gather()
		return err == nil && len(families) == 0
	})
}

func TestReloadAddsNoPaidProbeAndDropsRemovedBackends(t *testing.T) {
	kept, seen := serve(t, mock.New(mock.Options{}))
	kept.Probe.Inference = never
	removed, removedSeen := serve(t, mock.New(mock.Options{}))
	r := newRig(t, map[string]config.Backend{"a": kept, "b": removed})
	server := r.useRedis()
	r.start("one")
	r.await("a paid probe", hasInference)
	r.awaitHealth("b", "")

	// With the store's claim gone, only the collector's own memory prevents another probe.
	server.Client().FlushAll(t.Context())
	kept.APIKey = "sk-rotated"
	r.load(map[string]config.Backend{"a": kept})
	r.await("b to go", func(all routing.Readings) bool { return all.Backends["b"].Health == nil })
	seen.awaitHealthProbes(t)
	before := len(removedSeen.calls(""))
	seen.awaitHealthProbes(t)

	equal(t, "probes of the removed backend", len(removedSeen.calls("")), before)
	equal(t, "paid probes", len(seen.calls("POST")), 1)
	probes := seen.calls("GET /v1/models")
	equal(t, "key", probes[len(probes)-1].Header.Get("Authorization"), "Bearer sk-rotated")
}

func TestOnlyFreeProbesGoOnWhileTheStoreIsDown(t *testing.T) {
	backend, seen := serve(t, mock.New(mock.Options{}))
	backend.Probe.Inference = beat
	r := newRig(t, map[string]config.Backend{"a": backend})
	server := r.useRedis()
	r.start("one")
	r.await("a paid probe", hasInference)

	server.Stop()
	seen.awaitHealthProbes(t)
	before := len(seen.calls("POST"))
	seen.awaitHealthProbes(t)
	equal(t, "paid probes", len(seen.calls("POST")), before)
	equal(t, "warnings", r.logged("can't use the store"), 1)

	server.Start()
	eventually(t, "paid probes to resume", func() bool { return len(seen.calls("POST")) > before })
	r.awaitHealth("a", "")
}

func TestAThousandBackendsAreProbedWithinTheLimit(t *testing.T) {
	gate, open := context.WithCancel(t.Context())
	defer open()
	var arrived atomic.Int32
	backend, _ := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		arrived.Add(1)
		<-gate.Done()
		w.Header().Set("Connection", "close")
	}))
	backend.Probe.Metrics = nil
	backends := map[string]config.Backend{}
	for i := range 1000 {
		backends[strconv.Itoa(i)] = backend
	}
	r := newRig(t, backends)
	r.timing.plainHealth = never
	r.start("one")

	eventually(t, "the limit to be reached", func() bool { return arrived.Load() >= maxHealthProbes })
	r.await("a report", func(routing.Readings) bool { return true })
	equal(t, "probes in flight", arrived.Load(), maxHealthProbes)
	open()
	r.await("every backend", func(all routing.Readings) bool { return len(all.Backends) == len(backends) })
}
