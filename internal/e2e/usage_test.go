package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
)

const (
	chatFinish = `data: {"choices":[{"index":0,"delta":{},"finish_reason":"stop"}],"usage":null}` + "\n\n"
	chatUsage  = `data: {"id":"1","choices":[],"usage":{"prompt_tokens":7,"completion_tokens":3,"total_tokens":10}}` + "\n\n"
	chatDone   = "data: [DONE]\n\n"
)

func awaitTokens(t *testing.T, g *rig.Gateway, input, output int) {
	t.Helper()
	rig.Eventually(t, fmt.Sprintf("%d input and %d output tokens are counted", input, output), func() bool {
		return g.Metric("gen_ai_client_inference_usage_input_tokens_total") == float64(input) &&
			g.Metric("gen_ai_client_inference_usage_output_tokens_total") == float64(output)
	})
}

// startSplitter serves the body's "text" as an event stream, in two pieces that meet at its "at".
func startSplitter(t *testing.T) *rig.Backend {
	t.Helper()
	return rig.StartScripted(t, func(w http.ResponseWriter, r rig.Request) {
		text, at := gjson.Get(r.Body, "text").Str, gjson.Get(r.Body, "at").Int()
		sendEvents(w, text[:at])
		time.Sleep(2 * time.Millisecond) // Envoy would otherwise read both pieces at once.
		sendEvents(w, text[at:])
	})
}

func splitBody(text string, at int, fields string) string {
	return fmt.Sprintf(`{"model":"m","stream":true,%s"at":%d,"text":%q}`, fields, at, text)
}

func TestUsageSurvivesEverySplit(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Options{Config: inOrder("", startSplitter(t), rig.StartMock(t, mock.Options{}))})
	streams := 0
	for _, newline := range []string{"\n", "\r\n"} {
		lines := strings.NewReplacer("\n", newline)
		opening := lines.Replace(chatToken("Hi") + chatFinish)
		text := opening + lines.Replace(chatUsage+chatDone)
		for fields, want := range map[string]string{
			`"stream_options":{"include_usage":true},`: text,
			"": opening + lines.Replace(chatDone),
		} {
			for at := len(opening) - 40; at <= len(text); at++ {
				streams++
				if reply := g.Do(http.MethodPost, rig.ChatPath, splitBody(text, at, fields)); reply.Body != want {
					t.Fatalf("split at %d with %q: want %q, got %v", at, fields, want, reply)
				}
			}
		}
	}
	awaitTokens(t, g, 7*streams, 3*streams)
	awaitAttempts(t, g, streams, `outcome="success"`)
}

func TestUsageInAHugeFinalEvent(t *testing.T) {
	t.Parallel()
	opening := "event: response.output_text.delta\n" + `data: {"type":"response.output_text.delta","delta":"Hi"}` + "\n\n"
	text := opening + "event: response.completed\n" + `data: {"type":"response.completed","response":{"error":null,"output":"` +
		strings.Repeat("x", 2<<20) + `","tools":[{"usage":{"type":"string"},"error":{}}],"usage":{"input_tokens":7,"output_tokens":3},"metadata":"` +
		strings.Repeat("y", 20<<10) + `"}}` + "\n\n"
	g := rig.Start(t, rig.Options{Config: inOrder("", startSplitter(t))})

	usageAt := strings.LastIndex(text, `"usage"`)
	splits := []int{len(opening), usageAt + 3, usageAt + 20, len(text) - 1}
	for _, at := range splits {
		if reply := g.Do(http.MethodPost, "/v1/responses", splitBody(text, at, "")); reply.Body != text {
			t.Fatalf("split at %d changed the stream: %v", at, reply)
		}
	}
	awaitTokens(t, g, 7*len(splits), 3*len(splits))

	cut := text[:1<<20]
	reply := g.Do(http.MethodPost, "/v1/responses", splitBody(cut, len(opening), ""))
	if !strings.HasPrefix(reply.Body, cut+"\n\nevent: error\n") {
		t.Errorf("a stream that ended within its final event passed as finished: ...%s", reply.Body[len(reply.Body)-200:])
	}
}

func TestEveryEndpointIsMetered(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Options{Config: inOrder("", rig.StartMock(t, mock.Options{Tokens: 5}))})
	for path := range streamingPaths {
		for _, stream := range []bool{false, true} {
			rig.Expect(t, g.Do(http.MethodPost, path, anyBody("m", stream)), http.StatusOK)
		}
	}
	awaitAttempts(t, g, 2*len(streamingPaths), `outcome="success"`)
	if output := g.Metric("gen_ai_client_inference_usage_output_tokens_total"); int(output) != 5*2*len(streamingPaths) {
		t.Errorf("counted %v output tokens", output)
	}
}

func TestAskingForUsageBreaksNothing(t *testing.T) {
	t.Parallel()
	a := rig.StartMock(t, mock.Options{})
	strict := rig.StartScripted(t, func(w http.ResponseWriter, r rig.Request) {
		if strings.Contains(r.Body, "stream_options") {
			http.Error(w, `{"error":{"message":"Unrecognized request argument supplied: stream_options"}}`, http.StatusBadRequest)
			return
		}
		sendEvents(w, chatToken("Hi"), chatEnd)
	})
	g := rig.Start(t, rig.Options{Config: fmt.Sprintf(`
backends: {a: {url: %q}, strict: {url: %[2]q}, declared: {url: %[2]q, stream_usage: false}}
models: {m: {targets: [{backend: a}]}, strict: {targets: [{backend: strict}]}, declared: {targets: [{backend: declared}]}}`, a.URL, strict.URL)})
	lastSent := func() string { return a.Seen()[len(a.Seen())-1].Body }

	for _, unchanged := range [][2]string{
		{rig.ChatPath, anyBody("m", false)}, {"/v1/responses", anyBody("m", true)}, {"/v1/messages", anyBody("m", true)},
	} {
		rig.Expect(t, g.Do(http.MethodPost, unchanged[0], unchanged[1]), http.StatusOK)
		if lastSent() != unchanged[1] {
			t.Errorf("%s was sent %s", unchanged[0], lastSent())
		}
	}

	reply := g.Do(http.MethodPost, rig.ChatPath, `{"model":"m","stream":true,"stream_options":{"include_obfuscation":false},"messages":[{"role":"user","content":"Hi"}]}`)
	if options := gjson.Get(lastSent(), "stream_options").Raw; options != `{"include_obfuscation":false,"include_usage":true}` {
		t.Errorf("stream_options became %s", options)
	}
	for line := range strings.Lines(reply.Body) {
		if data, isEvent := strings.CutPrefix(line, "data: {"); isEvent && !gjson.Get("{"+data, "choices.0").Exists() {
			t.Errorf("the client got a chunk without choices: %s", line)
		}
	}

	for _, want := range []struct {
		model    string
		attempts int
	}{{"declared", 1}, {"strict", 2}, {"strict", 1}} {
		if reply := g.Stream(want.model); reply.Status != http.StatusOK || reply.Attempts() != want.attempts {
			t.Errorf("%s: want an answer in %d attempts, got %v", want.model, want.attempts, reply)
		}
	}
}
