package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

func inParallel(clients, each int, send func(client, turn int)) {
	var group sync.WaitGroup
	for client := range clients {
		group.Go(func() {
			for turn := range each {
				send(client, turn)
			}
		})
	}
	group.Wait()
}

// A stream's seat must stay taken from its pick to its end, on the replica that picked it.
func TestDeclaredConcurrencyHoldsForStreams(t *testing.T) {
	t.Parallel()
	var running, peak atomic.Int32
	a := rig.StartScripted(t, func(w http.ResponseWriter, _ rig.Request) {
		if now := running.Add(1); now > peak.Load() {
			peak.Store(now)
		}
		sendEvents(w, chatToken("Hi"))
		time.Sleep(20 * time.Millisecond)
		running.Add(-1)
		sendEvents(w, chatEnd)
	})
	// Without Redis each replica enforces the limit alone, which shows whether it keeps count of its own streams.
	g := rig.Start(t, rig.Options{Extprocs: 2, Config: fmt.Sprintf(
		"backends: {a: {url: %q}}\nmodels: {m: {slo: {first_token: 10s}, targets: [{backend: a, max_concurrency: 3}]}}", a.URL)})
	inParallel(20, 10, func(int, int) {
		if reply := g.Stream("m"); reply.Status != http.StatusOK {
			t.Error(reply)
		}
	})
	if peak.Load() != 6 {
		t.Errorf("%d streams ran at once, want 3 for each replica", peak.Load())
	}
}

func TestQueueServesHighPriorityFirstAndThenRefuses(t *testing.T) {
	t.Parallel()
	finish := make(chan struct{})
	a := rig.StartScripted(t, func(w http.ResponseWriter, _ rig.Request) {
		awaitOrEnd(t, finish)
		_, _ = w.Write([]byte("{}"))
	})
	g := rig.Start(t, rig.Options{Env: []string{"LOW=low", "HIGH=high"}, Config: fmt.Sprintf(`
backends: {a: {url: %q, limits: {concurrency: 1}}}
models: {m: {slo: {first_token: 8s}, targets: [{backend: a}]}}
tenants: {batch: {api_keys: [{env: LOW}], priority: low}, live: {api_keys: [{env: HIGH}], priority: high}}`, a.URL)})
	replies := make(chan rig.Reply, 3)
	send := func(key string, queued float64) {
		go func() { replies <- g.Chat("m", "x-api-key", key, "x-tradewind-priority", "high", "x-sender", key) }()
		rig.Eventually(t, "it has arrived", func() bool { return len(a.Seen()) == 1 && g.Metric("tradewind_queued") == queued })
	}
	send("low", 0)
	send("low", 1) // Its header can't raise it.
	send("high", 2)
	finish <- struct{}{}
	rig.Expect(t, <-replies, http.StatusOK)

	refused := <-replies
	rig.Expect(t, refused, http.StatusTooManyRequests)
	if refused.Header.Get("Retry-After") == "" || len(a.Seen()) != 2 || a.Seen()[1].Header.Get("x-sender") != "high" {
		t.Errorf("the backend saw %d requests; %v", len(a.Seen()), refused)
	}
	close(finish)
	rig.Expect(t, <-replies, http.StatusOK)
}

func TestTenantRatesHoldOverReplicas(t *testing.T) {
	t.Parallel()
	a := rig.StartMock(t, mock.Options{Tokens: 3000})
	g := rig.Start(t, rig.Options{Extprocs: 2, Redis: testbed.StartRedis(t), Env: []string{"A=few", "B=short"}, Config: inOrder("", a) + `
tenants: {few: {api_keys: [{env: A}], limits: {rpm: 2}}, short: {api_keys: [{env: B}], limits: {tpm: 1000}}}`})
	for key, limit := range map[string]string{"few": "2 requests a minute", "short": "1000 tokens a minute"} {
		inARow := 0
		rig.Eventually(t, "every replica refuses "+key, func() bool {
			reply := g.Stream("m", "x-api-key", key)
			if inARow++; reply.Status == http.StatusOK {
				inARow = 0
			} else if reply.Status != http.StatusTooManyRequests || !strings.Contains(reply.Body, limit) || reply.Header.Get("Retry-After") == "" {
				t.Fatal(reply)
			}
			return inARow == 20
		})
	}
}

func TestAllThrottledGivesTheSoonestWait(t *testing.T) {
	t.Parallel()
	a, b := rig.StartMock(t, mock.Options{}), rig.StartMock(t, mock.Options{})
	a.SetFault(mock.Fault{Kind: mock.FaultStatus, Status: http.StatusTooManyRequests, RetryAfter: "7"})
	b.SetFault(mock.Fault{Kind: mock.FaultStatus, Status: http.StatusTooManyRequests, RetryAfter: "20"})
	g := rig.Start(t, rig.Options{Config: inOrder("", a, b)})
	for _, path := range []string{rig.ChatPath, "/v1/messages"} {
		reply := g.Do(http.MethodPost, path, anyBody("m", false))
		rig.Expect(t, reply, http.StatusTooManyRequests)
		if wait := reply.Header.Get("Retry-After"); len(wait) != 1 || wait > "7" || reply.Field("error.type") != "rate_limit_error" {
			t.Errorf("Retry-After is %q; %v", wait, reply)
		}
	}
	if len(a.Seen())+len(b.Seen()) != 2 {
		t.Error("a backend was asked again during its wait")
	}
}

func TestRetriesAreBounded(t *testing.T) {
	t.Parallel()
	var backends []*rig.Backend
	for range 5 {
		backends = append(backends, rig.StartMock(t, mock.Options{}))
		backends[len(backends)-1].SetFault(mock.Fault{Kind: mock.FaultStatus, Status: http.StatusServiceUnavailable})
	}
	g := rig.Start(t, rig.Options{Config: inOrder("", backends...)})
	const requests = 400
	for range requests {
		if reply := g.Chat("m", "x-envoy-max-retries", "10", "x-envoy-retry-on", "5xx"); reply.Status != http.StatusServiceUnavailable || reply.Attempts() > 3 {
			t.Fatal(reply)
		}
	}
	calls := 0
	for _, backend := range backends {
		calls += len(backend.Seen())
	}
	if calls > requests*13/10 {
		t.Errorf("%d calls for %d requests", calls, requests)
	}
}

func TestCountsReturnToZeroHoweverRequestsEnd(t *testing.T) {
	t.Parallel()
	var backends []*rig.Backend
	for _, kind := range []mock.FaultKind{mock.FaultReset, mock.FaultStall, mock.FaultCut} {
		backends = append(backends, rig.StartMock(t, mock.Options{TokenInterval: time.Millisecond}))
		backends[len(backends)-1].SetFault(mock.Fault{Kind: kind, Rate: 0.1, After: 2})
	}
	config := func(backends ...*rig.Backend) string {
		return strings.Replace(inOrder("timeouts: {idle: 200ms, total: 400ms}", backends...), "ordered", "weighted", 1)
	}
	g := rig.Start(t, rig.Options{Config: config(backends...), Extprocs: 2, Redis: testbed.StartRedis(t)})
	impatient := rig.NewClient(t, g.URL)
	impatient.HTTP.Timeout = 10 * time.Millisecond
	var traffic sync.WaitGroup
	traffic.Go(func() {
		inParallel(20, 50, func(client, turn int) {
			// A stream is left as soon as its headers come.
			caller := []rig.Client{g.Client, impatient}[client%2]
			if response, err := caller.Open(http.MethodPost, rig.ChatPath, rig.ChatBody("m", turn%2 == 0)); err == nil {
				_ = response.Body.Close()
			}
		})
	})
	g.Reconfigure(config(backends[:2]...))
	g.Reconfigure(config(backends...))
	traffic.Wait()

	rig.Eventually(t, "nothing is in flight", func() bool {
		for _, e := range g.Extprocs {
			for _, backend := range "abc" {
				if e.Metric("tradewind_target_fleet_in_flight", fmt.Sprintf(`backend="%c"`, backend)) != 0 {
					return false
				}
			}
		}
		return true
	})
	if g.Metric("tradewind_attempts_total", `outcome="client_left"`) == 0 || g.Metric("tradewind_attempts_total", `outcome="broken"`) == 0 {
		t.Error("the run had no aborts, or no failures")
	}
}
