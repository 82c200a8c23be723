//go:build llama

package e2e

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

// startLlama starts a server with one slot, so that a second request has to queue.
func startLlama(t *testing.T) *rig.Backend {
	t.Helper()
	model := os.Getenv("TRADEWIND_GGUF")
	if _, err := os.Stat(model); err != nil {
		t.Fatalf("this test needs a model in TRADEWIND_GGUF, and `make test-llama` says how to get one: %v", err)
	}
	address := testbed.FreeAddr(t)
	host, port, _ := net.SplitHostPort(address)
	server := exec.CommandContext(t.Context(), "llama-server", "--model", model, "--host", host, "--port", port,
		"--parallel", "1", "--ctx-size", "4096", "--threads", "1", "--metrics", "--embeddings", "--pooling", "mean")
	var output rig.Output
	server.Stdout, server.Stderr = &output, &output
	if err := server.Start(); err != nil {
		t.Fatalf("this test needs llama-server on PATH, and `make test-llama` fetches it: %v", err)
	}
	t.Cleanup(func() {
		_ = server.Wait() // The end of the test's context has killed it.
		if t.Failed() {
			text := output.String()
			t.Logf("llama-server printed:\n%s", text[max(len(text)-4000, 0):])
		}
	})
	rig.Eventually(t, "llama-server has loaded the model", func() bool { return rig.Fetch("http://"+address+"/health") != "" })
	return &rig.Backend{Address: address, URL: "http://" + address + "/v1"}
}

type llamaCall struct {
	path, fields string
	// content is the gjson path of the answer, in the reply or in each event.
	content string
	// end is the last event of a stream, and empty for a plain call.
	end string
}

const (
	llamaMessages = `"messages":[{"role":"user","content":"Name three colours."}],"max_tokens":8,"temperature":0`
	llamaInput    = `"input":"Name three colours.","max_output_tokens":16,"temperature":0`
	llamaStream   = `,"stream":true`
)

var llamaCalls = map[string]llamaCall{
	"chat":             {rig.ChatPath, llamaMessages, "choices.0.message.content", ""},
	"chat-stream":      {rig.ChatPath, llamaMessages + llamaStream + `,"stream_options":{"include_usage":true}`, "choices.0.delta.content", "[DONE]"},
	"responses":        {"/v1/responses", llamaInput, "output.0.content.0.text", ""},
	"responses-stream": {"/v1/responses", llamaInput + llamaStream, "delta", "response.completed"},
	"messages":         {"/v1/messages", llamaMessages, "content.0.text", ""},
	"messages-stream":  {"/v1/messages", llamaMessages + llamaStream, "delta.text", "message_stop"},
	"embeddings":       {"/v1/embeddings", `"input":["red","green"]`, "data.1.embedding.0", ""},
}

// send returns the body of a whole answer that the server gave at the first attempt.
func (c llamaCall) send(t *testing.T, g *rig.Gateway, model string) string {
	t.Helper()
	reply := g.Do(http.MethodPost, c.path, fmt.Sprintf(`{"model":%q,%s}`, model, c.fields), "Content-Type", "application/json")
	rig.Expect(t, reply, http.StatusOK, "a")
	var content strings.Builder
	documents := replyDocuments(reply.Body)
	for _, document := range documents {
		content.WriteString(gjson.Get(document, c.content).String())
	}
	if content.Len() == 0 || reply.Attempts() != 1 || !strings.Contains(documents[len(documents)-1], c.end) {
		t.Fatalf("want a whole answer after one attempt, got %d attempts and:\n%s", reply.Attempts(), reply.Body)
	}
	awaitAttempts(t, g, 1, fmt.Sprintf("model=%q", model), `outcome="success"`)
	return reply.Body
}

func TestLlamaServer(t *testing.T) {
	models := slices.Sorted(maps.Keys(llamaCalls))
	// The mock is never meant to answer. With a second target, the gateway waits for each first token.
	g := rig.Start(t, rig.Options{Config: modelPerCase(append(models, "unasked", "queued"), "", startLlama(t), rig.StartMock(t, mock.Options{}))})

	for _, model := range models {
		t.Run(model, func(t *testing.T) {
			body := llamaCalls[model].send(t, g, model)
			input, output := statedUsage(body)
			if input == 0 || output == 0 && model != "embeddings" {
				t.Fatalf("the reply states no usage:\n%s", body)
			}
			expectMetered(t, g, model, input, output)
		})
	}

	t.Run("usage that only the gateway asked for", func(t *testing.T) {
		call := llamaCalls["chat-stream"]
		call.fields = llamaMessages + llamaStream
		if body := call.send(t, g, "unasked"); strings.Contains(body, `"prompt_tokens"`) {
			t.Errorf("the client got usage:\n%s", body)
		}
		rig.Eventually(t, "its tokens are metered", func() bool {
			input, output := meteredTokens(g, "unasked")
			return input > 0 && output > 0
		})
	})

	t.Run("queue depth", func(t *testing.T) {
		var requests sync.WaitGroup
		// The requests end with this test's context, just before the cleanup.
		t.Cleanup(requests.Wait)
		client := rig.NewClient(t, g.URL)
		for range 3 {
			requests.Go(func() {
				client.Do(http.MethodPost, rig.ChatPath,
					`{"model":"queued","stream":true,"ignore_eos":true,"max_tokens":4000,"messages":[{"role":"user","content":"Hi"}]}`)
			})
		}
		depth := func(state string) float64 {
			return rig.Metric(g.Admin, "tradewind_probe_queue_depth", `backend="a"`, fmt.Sprintf("state=%q", state))
		}
		rig.Eventually(t, "the collector sees one request running and two waiting", func() bool { return depth("running") == 1 && depth("waiting") == 2 })
		if rig.Metric(g.Admin, "tradewind_probe_backend_up", `backend="a"`) != 1 {
			t.Error("the busy server fails its health probe")
		}
	})
}
