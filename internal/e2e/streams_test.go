package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
)

const chatEnd = `data: {"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}` + "\n\ndata: [DONE]\n\n"

func chatToken(text string) string {
	return fmt.Sprintf(`data: {"choices":[{"index":0,"delta":{"content":%q},"finish_reason":null}],"usage":null}`+"\n\n", text)
}

// sendEvents flushes each piece by itself.
func sendEvents(w http.ResponseWriter, pieces ...string) {
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	for _, piece := range pieces {
		_, _ = io.WriteString(w, piece)
		_ = http.NewResponseController(w).Flush()
	}
}

func awaitOrEnd(t *testing.T, signal <-chan struct{}) {
	select {
	case <-signal:
	case <-t.Context().Done():
	}
}

func openStream(t *testing.T, g *rig.Gateway, path, body string) io.ReadCloser {
	t.Helper()
	response, err := g.Open(http.MethodPost, path, body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("the stream did not open: %v, %v", response, err)
	}
	t.Cleanup(func() { _ = response.Body.Close() })
	return response.Body
}

func expectNext(t *testing.T, stream io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(stream, got); err != nil || string(got) != want {
		t.Fatalf("want %q next, got %q and error %v", want, got, err)
	}
}

func awaitAttempts(t *testing.T, g *rig.Gateway, want int, labels ...string) {
	t.Helper()
	rig.Eventually(t, fmt.Sprintf("%d attempts have %v", want, labels), func() bool {
		return g.Metric("tradewind_attempts_total", labels...) == float64(want)
	})
}

// The backend sends each token only once the client has the one before, so any buffering would deadlock.
func TestTokensArriveAsTheyAreSent(t *testing.T) {
	t.Parallel()
	withAndWithoutExtprocs(t, func(t *testing.T, start func(rig.Options) *rig.Gateway) {
		const tokens = 50
		received := make(chan struct{}, 1)
		a := rig.StartScripted(t, func(w http.ResponseWriter, _ rig.Request) {
			for i := range tokens {
				sendEvents(w, chatToken(fmt.Sprint(i)))
				awaitOrEnd(t, received)
			}
			sendEvents(w, chatEnd)
		})
		g := start(rig.Options{Config: inOrder("", a, rig.StartMock(t, mock.Options{}))})
		stream := openStream(t, g, rig.ChatPath, rig.ChatBody("m", true))
		for i := range tokens {
			expectNext(t, stream, chatToken(fmt.Sprint(i)))
			received <- struct{}{}
		}
		expectNext(t, stream, chatEnd)
	})
}

// Twenty seconds outlast Envoy's default route timeout, and the extproc's message timeout.
func TestStreamOutlastsEnvoysDefaults(t *testing.T) {
	t.Parallel()
	expectUncutStream(t, 20*time.Second, 200*time.Millisecond)
}

func expectUncutStream(t *testing.T, length, interval time.Duration) {
	t.Helper()
	tokens := int(length / interval)
	a := rig.StartMock(t, mock.Options{Tokens: tokens, TokenInterval: interval})
	g := rig.Start(t, rig.Options{Config: inOrder("", a, rig.StartMock(t, mock.Options{}))})
	lines, count := bufio.NewScanner(openStream(t, g, rig.ChatPath, rig.ChatBody("m", true))), 0
	last := ""
	for lines.Scan() {
		if strings.Contains(lines.Text(), `"delta":{"content":"`) {
			count++
		}
		if lines.Text() != "" {
			last = lines.Text()
		}
	}
	if lines.Err() != nil || count != tokens || last != "data: [DONE]" {
		t.Errorf("got %d of %d tokens, then %q and error %v", count, tokens, last, lines.Err())
	}
	awaitAttempts(t, g, 1, `outcome="success"`)
}

func TestCutStreamMakesTheSDKRaise(t *testing.T) {
	t.Parallel()
	withAndWithoutExtprocs(t, func(t *testing.T, start func(rig.Options) *rig.Gateway) {
		a, b := rig.StartMock(t, mock.Options{Tokens: 60, TokenInterval: time.Millisecond}), rig.StartMock(t, mock.Options{})
		faults := []string{string(mock.FaultCut), string(mock.FaultTruncate), string(mock.FaultErrorEvent)}
		g := start(rig.Options{Config: modelPerCase(faults, "", a, b)})
		picked := g.Metric("tradewind_records_total") > 0
		open := openai.NewClient(option.WithBaseURL(g.URL+"/v1"), option.WithAPIKey("none"), option.WithMaxRetries(0))
		claude := anthropic.NewClient(anthropicoption.WithBaseURL(g.URL), anthropicoption.WithAPIKey("none"), anthropicoption.WithMaxRetries(0))

		for _, model := range faults {
			a.SetFault(mock.Fault{Kind: mock.FaultKind(model), After: 40})
			expectRaise(t, model+" chat", open.Chat.Completions.NewStreaming(t.Context(), openai.ChatCompletionNewParams{
				Model: model, Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Hi")},
			}))
			expectRaise(t, model+" responses", open.Responses.NewStreaming(t.Context(), responses.ResponseNewParams{
				Model: model, Input: responses.ResponseNewParamsInputUnion{OfString: openai.String("Hi")},
			}))
			expectRaise(t, model+" messages", claude.Messages.NewStreaming(t.Context(), anthropic.MessageNewParams{
				Model: model, MaxTokens: 100, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Hi"))},
			}))
			if body := g.Stream(model).Body; model != string(mock.FaultErrorEvent) && strings.Contains(body, "[DONE]") {
				t.Errorf("%s: an ending was invented", model)
			}
		}
		if len(b.Seen()) > 0 {
			t.Error("a second answer was asked for")
		}
		if picked {
			awaitAttempts(t, g, 4*len(faults), `outcome="cut"`)
		}
	})
}

func expectRaise(t *testing.T, what string, stream interface {
	Next() bool
	Err() error
},
) {
	t.Helper()
	events := 0
	for stream.Next() {
		events++
	}
	if events < 40 || stream.Err() == nil {
		t.Errorf("%s: want 40 tokens and an error, got %d events and %v", what, events, stream.Err())
	}
}

func TestStreamOutlivesEveryExtproc(t *testing.T) {
	t.Parallel()
	killed := make(chan struct{})
	a := rig.StartScripted(t, func(w http.ResponseWriter, _ rig.Request) {
		sendEvents(w, chatToken("before"))
		awaitOrEnd(t, killed)
		sendEvents(w, chatToken("after"), chatEnd)
	})
	g := rig.Start(t, rig.Options{Config: inOrder("", a)})
	stream := openStream(t, g, rig.ChatPath, rig.ChatBody("m", true))
	expectNext(t, stream, chatToken("before"))
	rig.Eventually(t, "the stream counts as in flight", func() bool { return g.Metric("tradewind_target_in_flight") == 1 })
	g.KillExtprocs()
	close(killed)
	expectNext(t, stream, chatToken("after")+chatEnd)
}

func TestClientLeavingFreesTheBackendWithoutBlame(t *testing.T) {
	t.Parallel()
	a := rig.StartMock(t, mock.Options{Tokens: 4000, TokenInterval: 20 * time.Millisecond})
	g := rig.Start(t, rig.Options{Config: inOrder("", a, rig.StartMock(t, mock.Options{}))})
	stream := openStream(t, g, rig.ChatPath, rig.ChatBody("m", true))
	expectNext(t, stream, "data: ")
	_ = stream.Close()
	impatient := rig.NewClient(t, g.URL)
	impatient.HTTP.Timeout = time.Second
	if reply := impatient.Chat("m"); reply.Err == nil {
		t.Fatalf("want a time-out, got %v", reply)
	}

	awaitAttempts(t, g, 2, `outcome="client_left"`)
	rig.Eventually(t, "nothing is in flight", func() bool { return a.Stats().Running == 0 && g.Metric("tradewind_target_in_flight") == 0 })
	if success := g.Metric("tradewind_target_success_ratio", `backend="a"`); success != 1 {
		t.Errorf("a's success ratio fell to %v", success)
	}
}
