package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
)

// streamingPaths maps each endpoint that streams to the text that ends a finished answer there.
var streamingPaths = map[string]string{
	rig.ChatPath: "[DONE]", "/v1/completions": "[DONE]", "/v1/responses": "response.completed", "/v1/messages": "message_stop",
}

// anyBody suits every endpoint of the mock.
func anyBody(model string, stream bool) string {
	return fmt.Sprintf(`{"model":%q,"stream":%t,"max_tokens":500,"messages":[{"role":"user","content":"Hi"}],"prompt":"Hi","input":"Hi"}`, model, stream)
}

// modelPerCase is a config with one ordered model for each name, so that no case inherits another's breaker.
func modelPerCase(names []string, modelFields string, a, b *rig.Backend) string {
	var config strings.Builder
	fmt.Fprintf(&config, "backends: {a: {url: %q}, b: {url: %q}}\nmodels:\n", a.URL, b.URL)
	for _, name := range names {
		fmt.Fprintf(&config, "  %q: {strategy: ordered, targets: [{backend: a}, {backend: b}], %s}\n", name, modelFields)
	}
	return config.String()
}

func TestFailureBeforeTheFirstTokenIsUnseen(t *testing.T) {
	t.Parallel()
	faults := []mock.FaultKind{mock.FaultErrorEvent, mock.FaultTruncate, mock.FaultCut, mock.FaultReset, mock.FaultQuota, mock.FaultStall, mock.FaultHang}
	var names []string
	for _, fault := range faults {
		for path := range streamingPaths {
			names = append(names, string(fault)+path)
		}
	}
	a, b := rig.StartMock(t, mock.Options{Name: "alpha"}), rig.StartMock(t, mock.Options{Name: "beta"})
	g := rig.Start(t, rig.Options{Config: modelPerCase(names, "timeouts: {first_token: 300ms}", a, b)})

	for _, fault := range faults {
		a.SetFault(mock.Fault{Kind: fault})
		for path, ending := range streamingPaths {
			model := string(fault) + path
			reply := g.Do(http.MethodPost, path, anyBody(model, true))
			rig.Expect(t, reply, http.StatusOK, "b")
			if reply.Attempts() != 2 || !strings.Contains(reply.Body, ending) || strings.Contains(reply.Body, `"error":{`) {
				t.Errorf("%s: %v", model, reply)
			}
			rig.Eventually(t, model+" counts against a", func() bool {
				return g.Metric("tradewind_target_success_ratio", `backend="a"`, `model="`+model+`"`) < 1
			})
		}
	}
	rig.Eventually(t, "a's abandoned requests are cancelled", func() bool { return a.Stats().Running == 0 })
}

func TestPlainFailureUnder200IsUnseen(t *testing.T) {
	t.Parallel()
	faults := []string{string(mock.FaultErrorEvent), string(mock.FaultCut), string(mock.FaultTruncate)}
	a, b := rig.StartMock(t, mock.Options{}), rig.StartMock(t, mock.Options{})
	g := rig.Start(t, rig.Options{Config: modelPerCase(faults, "", a, b)})
	for _, fault := range faults {
		a.SetFault(mock.Fault{Kind: mock.FaultKind(fault)})
		rig.Expect(t, g.Chat(fault), http.StatusOK, "b")
	}
}

func TestSlowToThinkIsNotDead(t *testing.T) {
	t.Parallel()
	const thinking = 1500 * time.Millisecond
	a, b := rig.StartMock(t, mock.Options{FirstToken: thinking}), rig.StartMock(t, mock.Options{})
	g := rig.Start(t, rig.Options{Config: fmt.Sprintf(`
backends: {a: {url: %q}, b: {url: %q}}
models:
  patient: {strategy: ordered, targets: [{backend: a}, {backend: b}], timeouts: {first_token: 2m, idle: 200ms}}
  hasty: {strategy: ordered, targets: [{backend: a}, {backend: b}], timeouts: {first_token: 200ms}}
  alone: {targets: [{backend: a}], timeouts: {first_token: 200ms}}`, a.URL, b.URL)})

	rig.Expect(t, g.Stream("patient"), http.StatusOK, "a")
	rig.Expect(t, g.Chat("hasty"), http.StatusOK, "a") // A plain call has no first token to wait for.
	rig.Expect(t, g.Stream("alone"), http.StatusOK, "a")
	rig.Expect(t, g.Stream("hasty"), http.StatusOK, "b")
}

// Envoy gives up on an unanswered message after wire.MessageTimeout, and would then let the failure through.
func TestHeadersAreHeldPastEnvoysMessageTimeout(t *testing.T) {
	t.Parallel()
	a := rig.StartScripted(t, func(w http.ResponseWriter, _ rig.Request) {
		sendEvents(w, ": thinking\n\n")
		time.Sleep(11 * time.Second)
		sendEvents(w, `data: {"error":{"message":"out of memory"}}`+"\n\n")
	})
	g := rig.Start(t, rig.Options{Config: inOrder("", a, rig.StartMock(t, mock.Options{}))})
	rig.Expect(t, g.Stream("m"), http.StatusOK, "b")
}

func TestLongPreambleIsLetThrough(t *testing.T) {
	t.Parallel()
	preamble, seen := strings.Repeat(": "+strings.Repeat("x", 1000)+"\n\n", 100), make(chan struct{})
	a := rig.StartScripted(t, func(w http.ResponseWriter, _ rig.Request) {
		sendEvents(w, preamble)
		awaitOrEnd(t, seen)
		sendEvents(w, chatToken("late"), chatEnd)
	})
	g := rig.Start(t, rig.Options{Config: inOrder("", a, rig.StartMock(t, mock.Options{}))})
	stream := openStream(t, g, rig.ChatPath, rig.ChatBody("m", true))
	close(seen)
	if body, err := io.ReadAll(stream); err != nil || string(body) != preamble+chatToken("late")+chatEnd {
		t.Errorf("got %d bytes and error %v", len(body), err)
	}
}

func TestTotalTimeoutEndsTheRequest(t *testing.T) {
	t.Parallel()
	withAndWithoutExtprocs(t, func(t *testing.T, start func(rig.Options) *rig.Gateway) {
		a, b := rig.StartMock(t, mock.Options{}), rig.StartMock(t, mock.Options{})
		a.SetFault(mock.Fault{Kind: mock.FaultHang})
		reply := start(rig.Options{Config: inOrder("timeouts: {total: 300ms}", a, b)}).Chat("m")
		rig.Expect(t, reply, http.StatusGatewayTimeout)
		if !strings.Contains(reply.Field("error.message"), "total timeout") || len(b.Seen()) > 0 {
			t.Errorf("b saw %d requests; %v", len(b.Seen()), reply)
		}
	})
}

func TestIdleTimeoutCutsAStalledStream(t *testing.T) {
	t.Parallel()
	a := rig.StartScripted(t, func(w http.ResponseWriter, _ rig.Request) {
		sendEvents(w, chatToken("one"))
		<-t.Context().Done()
	})
	g := rig.Start(t, rig.Options{Config: inOrder("timeouts: {idle: 300ms}", a)})
	if reply := g.Stream("m"); reply.Err == nil || reply.Body != chatToken("one") {
		t.Errorf("want one token and then an error, got %v", reply)
	}
	awaitAttempts(t, g, 1, `outcome="cut"`)
}
