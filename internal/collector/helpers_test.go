package collector

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"tradewind/internal/config"
	"tradewind/internal/llm"
	"tradewind/internal/routing"
	"tradewind/internal/store"
)

const (
	fleet = "main"
	key   = "sk-marker"
	beat  = 10 * time.Millisecond
	never = time.Hour
)

// quick has short intervals and long time-outs, so that a busy machine slows a test without failing it.
var quick = timing{
	publish: beat, lease: time.Minute, storeTimeout: time.Minute,
	plainHealth: beat, tlsHealth: beat, healthRetry: beat, healthTimeout: never,
	queue: beat, queueBackoff: never, queueTimeout: never,
	inferenceTimeout: never, readingLifetime: never,
}

// rig runs collectors that share a config, a store and a log.
type rig struct {
	t       *testing.T
	store   store.Store
	timing  timing
	config  atomic.Pointer[config.Config]
	metrics *prometheus.Registry

	mu  sync.Mutex
	log bytes.Buffer
}

func newRig(t *testing.T, backends map[string]config.Backend) *rig {
	r := &rig{t: t, store: store.NewMemory(), timing: quick, metrics: prometheus.NewRegistry()}
	r.load(backends)
	return r
}

// load serves a model named m from every backend.
func (r *rig) load(backends map[string]config.Backend) {
	var targets []config.Target
	for name := range backends {
		targets = append(targets, config.Target{Backend: name})
	}
	r.config.Store(&config.Config{Fleet: fleet, Backends: backends, Models: map[string]config.Model{"m": {Targets: targets}}})
}

func (r *rig) start(holder string) (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		run(ctx, Options{
			Config: r.config.Load, Store: r.store, Region: "eu", Holder: holder,
			Log: slog.New(slog.NewTextHandler(r, nil)), Metrics: prometheus.WrapRegistererWith(prometheus.Labels{"holder": holder}, r.metrics),
		}, r.timing)
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	r.t.Cleanup(stop)
	return stop
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) logged(text string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Count(r.log.String(), text)
}

// await returns the first published readings that pass the test.
func (r *rig) await(what string, test func(routing.Readings) bool) (readings routing.Readings) {
	r.t.Helper()
	eventually(r.t, what, func() bool {
		board, _ := r.store.Exchange(r.t.Context(), fleet, store.ProbesBoard, "reader", nil)
		readings = routing.Readings{}
		return json.Unmarshal(board["region:eu"], &readings) == nil && test(readings)
	})
	return readings
}

func (r *rig) awaitHealth(backend, problem string) {
	r.t.Helper()
	r.await(backend+"'s problem to be '"+problem+"'", func(all routing.Readings) bool {
		health := all.Backends[backend].Health
		return health != nil && health.Problem == problem
	})
}

func (r *rig) wantMetric(line string) {
	r.t.Helper()
	families, _ := r.metrics.Gather()
	var page strings.Builder
	for _, family := range families {
		_, _ = expfmt.MetricFamilyToText(&page, family)
	}
	if !strings.Contains(page.String(), line+"\n") {
		r.t.Errorf("no %s in:\n%s", line, &page)
	}
}

// spy notes the requests to a handler.
type spy struct {
	mu       sync.Mutex
	requests []*http.Request
}

func serve(t *testing.T, handler http.Handler) (config.Backend, *spy) {
	s := &spy{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, r.Clone(t.Context()))
		s.mu.Unlock()
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return backendAt(server.URL), s
}

// calls returns the requests whose method and path start with prefix.
func (s *spy) calls(prefix string) []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r *http.Request) bool {
		return !strings.HasPrefix(r.Method+" "+r.URL.Path, prefix)
	})
}

// awaitHealthProbes lets the collector go round a few more times, before a test says what did not happen.
func (s *spy) awaitHealthProbes(t *testing.T) {
	t.Helper()
	want := len(s.calls("GET /v1/models")) + 8
	eventually(t, "more health probes", func() bool { return len(s.calls("GET /v1/models")) >= want })
}

// backendAt has the config's defaults for a server of one's own.
func backendAt(address string) config.Backend {
	base, _ := url.Parse(address + "/v1")
	metrics, _ := url.Parse(address + "/metrics")
	return config.Backend{
		URL: base, APIKey: key, KeyHeader: "authorization", Endpoints: llm.AllEndpoints,
		Probe: config.Probe{Health: true, Metrics: metrics},
	}
}

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = w.Write([]byte(body))
	}
}

func hanging(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func eventually(t *testing.T, what string, test func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !test(); time.Sleep(beat / 2) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
