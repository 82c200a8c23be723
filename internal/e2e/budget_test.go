package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tradewind/internal/llm"
	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/routing"
	"tradewind/internal/testbed"
)

const nickel = "{input: 0, output: 0, request: 0.05}"

// startForgetfulProxy passes every command to Redis, and while dropping is set, hangs up in place of the reply
// to a write of spend.
func startForgetfulProxy(t *testing.T, redis *testbed.Redis, dropping *atomic.Bool, dropped *atomic.Int32) (url string) {
	t.Helper()
	listener, err := net.Listen("tcp", testbed.FreeAddr(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	relay := func(from, to net.Conn, passes func(piece string) bool) {
		defer from.Close()
		defer to.Close()
		for piece := make([]byte, 64<<10); ; {
			n, err := from.Read(piece)
			if err != nil || !passes(string(piece[:n])) {
				return
			}
			_, _ = to.Write(piece[:n])
		}
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", strings.TrimPrefix(redis.URL(), "redis://"))
			if err != nil {
				_ = client.Close()
				continue
			}
			var doomed atomic.Bool
			go relay(client, server, func(commands string) bool {
				if dropping.Load() && strings.Contains(commands, `"pages"`) && !doomed.Swap(true) {
					dropped.Add(1)
				}
				return true
			})
			go relay(server, client, func(string) bool { return !doomed.Load() })
		}
	}()
	return "redis://" + listener.Addr().String()
}

func expectExhausted(t *testing.T, reply rig.Reply, account string) {
	t.Helper()
	rig.Expect(t, reply, http.StatusPaymentRequired)
	message := reply.Field("error.message")
	if reply.Field("error.code") != llm.CodeBudgetExhausted || reply.Attempts() != 1 || !strings.Contains(message, account) ||
		!strings.Contains(message, routing.Month.End(time.Now()).Format(time.RFC3339)) {
		t.Errorf("the refusal is %v", reply)
	}
}

func TestACapHoldsOverThreeReplicasAndLostReplies(t *testing.T) {
	t.Parallel()
	var dropping atomic.Bool
	var dropped, served atomic.Int32
	redis, backend := testbed.StartRedis(t), rig.StartMock(t, mock.Options{FirstToken: 100 * time.Millisecond})
	g := rig.StartWithoutEnvoy(t, rig.Options{Extprocs: 3, Redis: redis, Config: fmt.Sprintf(`
backends: {a: {url: %q}}
models: {m: {budget: {usd: 1, per: month}, targets: [{backend: a, price: %s}]}}`, backend.URL, nickel)})
	proxy := startForgetfulProxy(t, redis, &dropping, &dropped)
	for _, e := range g.Extprocs {
		e.Kill()
		e.Args[len(e.Args)-1] = proxy
		e.Start()
	}
	g.Envoy = g.StartEnvoy()
	// The replicas that were killed must have gone silent, and the new ones have met.
	time.Sleep(2500 * time.Millisecond)

	burst := func() {
		inParallel(100, 1, func(client, _ int) {
			switch reply := g.Do(http.MethodPost, rig.ChatPath, rig.ChatBody("m", client%2 == 0)); reply.Status {
			case http.StatusOK:
				served.Add(1)
			case http.StatusTooManyRequests, http.StatusPaymentRequired:
			default:
				t.Error(reply)
			}
		})
	}
	dropping.Store(true)
	burst()
	rig.Eventually(t, "writes are applied and their replies lost", func() bool { return dropped.Load() > 6 })
	burst()
	dropping.Store(false)
	rig.Eventually(t, "every replica knows that the budget is spent", func() bool {
		if g.Chat("m").Status == http.StatusOK {
			served.Add(1)
		}
		spent := true
		for _, e := range g.Extprocs {
			spent = spent && e.Metric("tradewind_budget_spent_usd") >= 1
		}
		return spent
	})
	expectExhausted(t, g.Stream("m"), "model m")

	count := int(served.Load())
	if count < 20 || count > 20+3 || count != len(backend.Seen()) {
		t.Errorf("%d requests were served and the backend saw %d; the budget is for 20", count, len(backend.Seen()))
	}
	expectDollars(t, "the report", 0.05*float64(count), awaitCost(t, g.Admin, count).USD)
}

func TestSpendOutlivesEveryPart(t *testing.T) {
	t.Parallel()
	redis := testbed.StartRedis(t)
	g := rig.Start(t, rig.Options{Redis: redis, Env: []string{"CAPPED=capped-key", "SOFT=soft-key"}, Config: fmt.Sprintf(`
backends: {a: {url: %q}}
models:
  m: {targets: [{backend: a, price: &p %s}]}
  capped: {budget: {usd: 5, per: day}, targets: [{backend: a, price: *p}]}
tenants:
  acme: {api_keys: [{env: CAPPED}], budget: {usd: 0.1, per: month}}
  lab: {api_keys: [{env: SOFT}], budget: {usd: 0.05, per: month, on_exhausted: continue}}`, rig.StartMock(t, mock.Options{}).URL, nickel)})
	acme, lab, extproc := []string{"x-api-key", "capped-key"}, []string{"x-api-key", "soft-key"}, g.Extprocs[0]
	for range 2 {
		rig.Expect(t, g.Chat("m", acme...), http.StatusOK)
		rig.Expect(t, g.Chat("m", lab...), http.StatusOK)
	}
	expectExhausted(t, g.Chat("m", acme...), "tenant acme")
	awaitCost(t, g.Admin, 4)

	g.KillExtprocs()
	for _, reply := range []rig.Reply{g.Chat("m", acme...), g.Chat("capped", lab...)} {
		if rig.Expect(t, reply, http.StatusServiceUnavailable); reply.Attempts() != 3 || !strings.Contains(reply.Field("error.message"), "budget") {
			t.Errorf("with no extproc, a capped request got %v", reply)
		}
	}
	rig.Expect(t, g.Do(http.MethodGet, "/v1/models", "", acme...), http.StatusOK)

	// Only the checkpoint is left, and Redis is not even there to ask.
	g.XDS.Stop()
	redis.Stop()
	g.XDS.Start()
	extproc.Start()
	g.Envoy.AwaitExtprocs(1)
	expectExhausted(t, g.Chat("m", acme...), "tenant acme")
	rig.Expect(t, g.Chat("m", lab...), http.StatusOK)

	redis.Start()
	awaitCost(t, g.Admin, 5)
	extproc.Kill()
	if err := redis.Client().FlushAll(t.Context()).Err(); err != nil {
		t.Fatal(err)
	}
	// A second xds, which has no checkpoint, learns it all from what the first puts back.
	second := rig.StartWithoutEnvoy(t, rig.Options{Redis: redis, Config: inOrder("", rig.StartMock(t, mock.Options{}))})
	for _, admin := range []string{second.Admin, g.Admin} {
		expectDollars(t, "acme", 0.1, awaitCost(t, admin, 2, "acme").USD)
		expectDollars(t, "lab", 0.15, awaitCost(t, admin, 3, "lab").USD)
	}
}

func TestATenantAheadOfPaceLeansToTheCheaperBackend(t *testing.T) {
	t.Parallel()
	slow, fast := rig.StartMock(t, mock.Options{FirstToken: 600 * time.Millisecond}), rig.StartMock(t, mock.Options{})
	g := rig.Start(t, rig.Options{Env: []string{"A=key-a", "B=key-b"}, Config: fmt.Sprintf(`
backends: {cheap: {url: %q}, dear: {url: %q}}
models:
  m:
    strategy: utility
    tuning: {price: 0.1}
    targets: [{backend: cheap, max_concurrency: 2, price: {input: 1, output: 1}}, {backend: dear, price: {input: 2, output: 2}}]
tenants:
  spent: {api_keys: [{env: A}], budget: {usd: 0, per: day, on_exhausted: continue}}
  other: {api_keys: [{env: B}]}`, slow.URL, fast.URL)})
	rig.Eventually(t, "both are measured", func() bool {
		inParallel(3, 1, func(int, int) { g.Stream("m", "x-api-key", "key-b") })
		return g.Metric("tradewind_target_first_token_seconds", `backend="cheap"`) > 0 &&
			g.Metric("tradewind_target_first_token_seconds", `backend="dear"`) > 0
	})
	for range 3 {
		// A stream's seat is freed a moment after its client has the last byte, and cheap has only two.
		rig.Eventually(t, "nothing is in flight", func() bool { return g.Metric("tradewind_target_in_flight") == 0 })
		rig.Expect(t, g.Stream("m", "x-api-key", "key-a"), http.StatusOK, "cheap")
		rig.Expect(t, g.Stream("m", "x-api-key", "key-b"), http.StatusOK, "dear")
	}
}

func TestLivePricesSteerTrafficAndLeaveEnvoyAlone(t *testing.T) {
	t.Parallel()
	var served atomic.Pointer[string]
	served.Store(new("a: {m: {request: 0}}"))
	listener, err := net.Listen("tcp", testbed.FreeAddr(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, *served.Load()) }))
	}()
	list := func(a, b int) string {
		return fmt.Sprintf("a: {m: {input: %d, output: %[1]d}}\nb: {m: {input: %d, output: %[2]d}}", a, b)
	}
	backend := rig.StartMock(t, mock.Options{})
	g := rig.Start(t, rig.Options{Files: map[string]string{"prices.yaml": list(1, 2)}, Config: fmt.Sprintf(`
backends: {a: {url: %q}, b: {url: %[1]q}}
prices: {file: prices.yaml, url: "http://%s/?token=hush", every: 100ms}
models: {m: {strategy: argmin, tuning: {latency: 0}, targets: [{backend: a}, {backend: b}]}}`, backend.URL, listener.Addr())})
	awaitCheapest := func(name string) {
		rig.Eventually(t, name+" is the cheapest", func() bool { return g.Chat("m").Backend() == name })
	}
	rig.Expect(t, g.Chat("m"), http.StatusOK, "a")
	updates := g.Envoy.Stat("cluster_manager.cds.update_success")

	g.WriteFile("prices.yaml", list(3, 2))
	awaitCheapest("b")
	g.WriteFile("prices.yaml", "a: {m: {input: cheap}}")
	g.XDS.AwaitOutput("prices.yaml:1:16: a.m.input: expected US dollars")
	rig.Expect(t, g.Chat("m"), http.StatusOK, "b")
	g.WriteFile("prices.yaml", list(3, 2))

	served.Store(new(list(1, 5)))
	awaitCheapest("a")
	served.Store(new("<html>Sign in</html>"))
	g.XDS.AwaitOutput("the last good prices stay in force")
	if now := g.Envoy.Stat("cluster_manager.cds.update_success"); now != updates {
		t.Errorf("Envoy's clusters were updated %v times", now-updates)
	}

	records := g.Metric("tradewind_records_total")
	g.XDS.Stop()
	g.XDS.Start()
	rig.Eventually(t, "the new xds has sent a record", func() bool { return g.Metric("tradewind_records_total") > records })
	rig.Expect(t, g.Chat("m"), http.StatusOK, "a")
	if strings.Contains(g.XDS.Output.String(), "hush") {
		t.Error("the URL's token is in the log")
	}
}
