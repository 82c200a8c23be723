package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"tradewind/internal/llm"
	"tradewind/internal/mock"
	"tradewind/internal/rig"
)

// eachProtocol runs test with a client for HTTP/1.1 and one for HTTP/2.
func eachProtocol(t *testing.T, g *rig.Gateway, test func(t *testing.T, client rig.Client)) {
	for name, http2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
		t.Run(name, func(t *testing.T) {
			client, protocols := rig.NewClient(t, g.URL), &http.Protocols{}
			protocols.SetHTTP1(!http2)
			protocols.SetUnencryptedHTTP2(http2)
			client.Transport().Protocols = protocols
			test(t, client)
		})
	}
}

// postInChunks states no length, and ends with a trailer.
func postInChunks(t *testing.T, client rig.Client, path, body string) rig.Reply {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, client.URL+path, io.MultiReader(strings.NewReader(body)))
	if err != nil {
		t.Fatal(err)
	}
	request.Trailer = http.Header{"X-Checksum": {"none"}}
	response, err := client.HTTP.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return rig.Reply{Status: response.StatusCode, Header: response.Header, Body: string(content), Err: err}
}

func TestRetrySendsExactlyOneCopyOfTheBody(t *testing.T) {
	t.Parallel()
	// These keep no bodies, and leave the checking to the test's own goroutine.
	bodies := make(chan string, 8)
	observe := mock.Options{Observe: func(_ *http.Request, body []byte) { bodies <- string(body) }}
	a, b := rig.StartMock(t, observe), rig.StartMock(t, observe)
	a.SetFault(mock.Fault{Kind: mock.FaultStatus})
	sizes := map[string]int{"1KB": 1 << 10, "1MB": 1 << 20, "8MB": 8 << 20, "20MB": 20 << 20}
	var models []string
	for name := range sizes {
		models = append(models, "HTTP1/"+name, "HTTP2/"+name)
	}
	g := rig.Start(t, rig.Options{Config: modelPerCase(models, "", a, b)})

	pickedThenFallback(t, g, func(t *testing.T) {
		eachProtocol(t, g, func(t *testing.T, client rig.Client) {
			for name, size := range sizes {
				body := paddedBody(t.Name()[strings.LastIndexByte(t.Name(), '/')+1:]+"/"+name, size)
				rig.Expect(t, postInChunks(t, client, rig.ChatPath, body), http.StatusOK, "b")
				if len(bodies) != 2 {
					t.Fatalf("%s was sent %d times, want once to each backend", name, len(bodies))
				}
				if first, second := <-bodies, <-bodies; first != body || second != body {
					t.Errorf("%d bytes arrived as %d and then %d, or changed", len(body), len(first), len(second))
				}
			}
		})
	})
}

func TestHugeEmbeddingsReplyArrivesWhole(t *testing.T) {
	t.Parallel()
	embeddings := `{"data":[{"embedding":[` + strings.Repeat("0.0123456,", 5<<20) + `0]}],"usage":{"prompt_tokens":1,"total_tokens":1}}`
	a := rig.StartScripted(t, func(w http.ResponseWriter, _ rig.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, embeddings)
	})
	g := rig.Start(t, rig.Options{Config: inOrder("", a)})
	pickedThenFallback(t, g, func(t *testing.T) {
		eachProtocol(t, g, func(t *testing.T, client rig.Client) {
			reply := client.Do(http.MethodPost, llm.Embeddings.Path(), anyBody("m", false))
			rig.Expect(t, reply, http.StatusOK, "a")
			if reply.Body != embeddings {
				t.Errorf("%d bytes arrived as %d, or changed", len(embeddings), len(reply.Body))
			}
		})
	})
}

func TestMaxBodyIsTheOneLimit(t *testing.T) {
	t.Parallel()
	const limit = 2 << 20
	g := rig.Start(t, rig.Options{Config: fmt.Sprintf(`
gateway: {max_body: 2MiB}
backends: {a: {url: %q}}
models: {m: {targets: [{backend: a, model: a-name-that-takes-the-body-past-the-limit}]}}`, rig.StartMock(t, mock.Options{}).URL)})
	ofSize := func(size int) string {
		body := anyBody("m", false)
		return body + strings.Repeat(" ", size-len(body))
	}
	pickedThenFallback(t, g, func(t *testing.T) {
		eachProtocol(t, g, func(t *testing.T, client rig.Client) {
			for _, endpoint := range []llm.Endpoint{llm.Chat, llm.Messages} {
				rig.Expect(t, client.Do(http.MethodPost, endpoint.Path(), ofSize(limit)), http.StatusOK, "a")
				for _, reply := range []rig.Reply{
					client.Do(http.MethodPost, endpoint.Path(), ofSize(limit+1)), postInChunks(t, client, endpoint.Path(), ofSize(2*limit)),
				} {
					expectRefusal(t, reply, http.StatusRequestEntityTooLarge, llm.CodeTooLarge, fmt.Sprint(limit, " bytes"))
					expectDialect(t, reply, endpoint.Dialect())
				}
			}
		})
	})
}
