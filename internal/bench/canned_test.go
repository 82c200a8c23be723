//go:build bench || chaos

package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"tradewind/internal/rig"
)

const (
	cannedHead  = `{"id":"chatcmpl-0123456789abcdef","created":1700000000,"model":"served",`
	cannedChunk = `data: ` + cannedHead + `"object":"chat.completion.chunk",`
	cannedUsage = `"usage":{"prompt_tokens":250,"completion_tokens":%d,"total_tokens":%d}`
	// streamHeader spares the canned backend a look at the body.
	streamHeader = "x-bench-stream"
)

// canned answers with fixed bytes, and so takes little from a machine that it shares with the gateway.
type canned struct {
	tokens int
	// pace runs before each of a stream's tokens but the first. It calls flush before it waits.
	pace func(r *http.Request, token int, flush func())
}

func (c canned) start(t *testing.T) *rig.Backend {
	usage := fmt.Sprintf(cannedUsage, c.tokens, c.tokens+250)
	plain := []byte(cannedHead + `"object":"chat.completion","choices":[{"index":0,"message":{"role":"assistant","content":"` +
		strings.Repeat(" word", c.tokens) + `"},"finish_reason":"stop"}],` + usage + "}")
	token := []byte(cannedChunk + `"choices":[{"index":0,"delta":{"content":" word"},"finish_reason":null}],"usage":null}` + "\n\n")
	ending := []byte(cannedChunk + `"choices":[{"index":0,"delta":{},"finish_reason":"stop"}],"usage":null}` + "\n\n" +
		cannedChunk + `"choices":[],` + usage + "}\n\ndata: [DONE]\n\n")

	// A failed write needs no handling here: the client checks every reply.
	return rig.StartHandler(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch {
		case r.Method != http.MethodPost:
			http.NotFound(w, r)
		case r.Header.Get(streamHeader) == "":
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Content-Length", strconv.Itoa(len(plain)))
			_, _ = w.Write(plain)
		default:
			w.Header().Set("Content-Type", "text/event-stream")
			flush := w.(http.Flusher).Flush
			for i := 0; i < c.tokens && r.Context().Err() == nil; i++ {
				if i > 0 {
					c.pace(r, i, flush)
				}
				_, _ = w.Write(token)
			}
			_, _ = w.Write(ending)
		}
	}))
}

// call asks for the canned answer with a body of at least size bytes. kind is for pace, and empty for a plain reply.
func (c canned) call(model string, size int, kind string, headers ...string) call {
	const sentence = `It said \"route me\", and the trade winds carried it to the next port.\n`
	stream := kind != ""
	body := bytes.NewBufferString(fmt.Sprintf(`{"model":%q,"stream":%t,"messages":[{"role":"user","content":"`, model, stream))
	for body.Len() < size {
		body.WriteString(sentence)
	}
	body.WriteString(`"}]}`)
	if stream {
		headers = append([]string{streamHeader, kind}, headers...)
	}
	return call{body: body.Bytes(), stream: stream, headers: headers, tokens: c.tokens}
}
