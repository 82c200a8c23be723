package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
)

func TestCallersMistakesAreRelayedAndEjectNobody(t *testing.T) {
	t.Parallel()
	const tooLong = `{"error": {"message":"This model's maximum context length is 8 tokens.","code":"context_length_exceeded"}}`
	a := rig.StartScripted(t, func(w http.ResponseWriter, r rig.Request) {
		switch r.Header.Get("x-want") {
		case "400":
			w.WriteHeader(http.StatusBadRequest)
			_, _ = w.Write([]byte(tooLong))
		case "500":
			w.WriteHeader(http.StatusInternalServerError)
		default:
			_, _ = w.Write([]byte("{}"))
		}
	})
	b := rig.StartMock(t, mock.Options{})
	g := rig.Start(t, rig.Options{Config: inOrder("", a, b)})
	for range 50 {
		if reply := g.Chat("m", "x-want", "400"); reply.Status != http.StatusBadRequest || reply.Body != tooLong {
			t.Fatal(reply)
		}
	}
	if len(b.Seen()) > 0 || g.Metric("tradewind_target_samples") > 0 {
		t.Error("the mistakes were retried or counted")
	}
	rig.Expect(t, g.Chat("m"), http.StatusOK, "a")

	for range 3 {
		rig.Expect(t, g.Chat("m", "x-want", "400"), http.StatusBadRequest, "a")
		rig.Expect(t, g.Chat("m", "x-want", "500"), http.StatusOK, "b")
	}
	if reply := g.Chat("m"); reply.Backend() != "b" || reply.Attempts() != 1 {
		t.Errorf("the real failures did not eject a: %v", reply)
	}
}

func TestBusySoleBackendServesAgainAtOnce(t *testing.T) {
	t.Parallel()
	a := rig.StartMock(t, mock.Options{})
	g := rig.Start(t, rig.Options{Config: inOrder("", a)})
	a.SetFault(mock.Fault{Kind: mock.FaultStatus, Status: http.StatusServiceUnavailable})
	for range 50 {
		rig.Expect(t, g.Chat("m"), http.StatusServiceUnavailable)
	}
	a.SetFault(mock.Fault{})
	rig.Expect(t, g.Chat("m"), http.StatusOK, "a")
}

func TestCallsOnADeadBackendAreMoved(t *testing.T) {
	t.Parallel()
	a, b := rig.StartMock(t, mock.Options{}), rig.StartMock(t, mock.Options{})
	g := rig.Start(t, rig.Options{Config: inOrder("", a, b)})
	a.SetFault(mock.Fault{Kind: mock.FaultHang})
	waiting := make(chan rig.Reply, 2)
	go func() { waiting <- g.Chat("m") }()
	go func() { waiting <- g.Stream("m") }()
	rig.Eventually(t, "both hang", func() bool { return a.Stats().Running == 2 })

	a.SetFault(mock.Fault{Kind: mock.FaultReset})
	for range 5 {
		rig.Expect(t, g.Chat("m"), http.StatusOK, "b")
	}
	rig.Expect(t, <-waiting, http.StatusOK, "b")
	rig.Expect(t, <-waiting, http.StatusOK, "b")
	rig.Eventually(t, "a's calls are cancelled", func() bool { return a.Stats().Running == 0 })
}

// The health check stays green and the queue empty, and plain calls have no timeout short of the total.
func TestHungBackendIsFoundByItsPlainCalls(t *testing.T) {
	t.Parallel()
	a, b := rig.StartMock(t, mock.Options{}), rig.StartMock(t, mock.Options{})
	g := rig.Start(t, rig.Options{Config: inOrder("", a, b)})
	for range 30 {
		rig.Expect(t, g.Chat("m"), http.StatusOK, "a")
	}
	a.SetFault(mock.Fault{Kind: mock.FaultHang})
	inParallel(8, 2, func(int, int) {
		if reply := g.Chat("m"); reply.Status != http.StatusOK || reply.Backend() != "b" {
			t.Error(reply)
		}
	})
}

func TestFallbackModel(t *testing.T) {
	t.Parallel()
	withAndWithoutExtprocs(t, func(t *testing.T, start func(rig.Options) *rig.Gateway) {
		a, b := rig.StartMock(t, mock.Options{}), rig.StartMock(t, mock.Options{})
		g := start(rig.Options{Env: []string{"ANY=any", "ONLY=only"}, Config: fmt.Sprintf(`
backends: {a: {url: %q}, b: {url: %q}}
models: {large: {fallback: small, targets: [{backend: a}]}, small: {targets: [{backend: b}]}}
tenants: {any: {api_keys: [{env: ANY}]}, only: {api_keys: [{env: ONLY}], models: [large]}}`, a.URL, b.URL)})
		rig.Expect(t, g.Chat("large", "x-api-key", "any"), http.StatusOK, "a")
		a.Stop()
		rig.Expect(t, g.Chat("large", "x-api-key", "only"), http.StatusServiceUnavailable)
		reply := g.Chat("large", "x-api-key", "any")
		rig.Expect(t, reply, http.StatusOK, "b")
		if reply.Field("model") != "small" || reply.Header.Get("x-tradewind-model") != "small" || len(b.Seen()) != 1 {
			t.Errorf("b saw %d requests; %v %v", len(b.Seen()), reply.Header, reply)
		}
	})
}

func TestRequestsGoWhereTheyFit(t *testing.T) {
	t.Parallel()
	small := rig.StartScripted(t, func(w http.ResponseWriter, _ rig.Request) {
		http.Error(w, `{"error":{"code":"context_length_exceeded"}}`, http.StatusBadRequest)
	})
	g := rig.Start(t, rig.Options{Config: fmt.Sprintf(`
backends: {small: {url: %q}, large: {url: %q}}
models: {m: {strategy: ordered, targets: [{backend: small, context: 1000, lacks: [vision]}, {backend: large, context: 100000}]}}`,
		small.URL, rig.StartMock(t, mock.Options{}).URL)})
	for content, attempts := range map[string]int{
		`"short, by our estimate"`:                         2,
		`"` + strings.Repeat("long ", 2000) + `"`:          1,
		`[{"type":"image_url","image_url":{"url":"a:b"}}]`: 1,
	} {
		reply := g.Do(http.MethodPost, rig.ChatPath, `{"model":"m","messages":[{"role":"user","content":`+content+`}]}`)
		if reply.Backend() != "large" || reply.Attempts() != attempts {
			t.Errorf("%.40s: want large after %d attempts, got %v", content, attempts, reply)
		}
	}
}

func TestRefusedConnectionsOpenTheBreaker(t *testing.T) {
	t.Parallel()
	a := rig.StartMock(t, mock.Options{})
	a.Stop()
	g := rig.Start(t, rig.Options{Config: strings.Replace(inOrder("", a, rig.StartMock(t, mock.Options{})), "{url:", "{probe: {health: false}, url:", 1)})
	for range 3 {
		rig.Expect(t, g.Chat("m"), http.StatusOK, "b")
	}
	awaitAttempts(t, g, 3, `backend="a"`, `outcome="broken"`)
	if reply := g.Chat("m"); reply.Attempts() != 1 {
		t.Errorf("a was tried again: %v", reply)
	}
}
