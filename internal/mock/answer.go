package mock

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"tradewind/internal/llm"
)

// words follow the backend's name, one to a token, and repeat as often as needed.
var words = strings.Fields(
	"says that the trade winds blow steadily from the east, and for centuries have carried ships across the sea.")

// answer is what the model says, whichever API words it.
type answer struct {
	id      string
	created int64
	// model is a JSON string.
	model   string
	speaker string
	// tool is nil when the answer is text.
	tool                 *toolCall
	promptTokens, tokens int
	// limited is set when the request's limit cut the text short.
	limited bool
}

func newAnswer(o Options, r request) answer {
	a := answer{
		id:           fmt.Sprintf("%016x", rand.Uint64()),
		created:      time.Now().Unix(),
		model:        quote(cmp.Or(r.fields["model"].Str, o.Name)),
		speaker:      o.Name,
		tool:         r.toolToCall(),
		promptTokens: r.promptTokens,
		tokens:       o.Tokens,
	}
	if r.maxTokens > 0 && r.maxTokens < a.tokens {
		a.tokens, a.limited = r.maxTokens, a.tool == nil
	}
	return a
}

// piece is the text of one token. A tool call's pieces add up to a JSON object that holds the same words.
func (a answer) piece(i int) string {
	text := a.speaker
	if i > 0 {
		text = " " + words[(i-1)%len(words)]
	}
	if a.tool == nil {
		return text
	}
	if i == 0 {
		text = "{" + quote(a.tool.parameter) + ":" + strings.TrimSuffix(quote(text), `"`)
	}
	if i == a.tokens-1 {
		text += `"}`
	}
	return text
}

func (a answer) text() string {
	var text strings.Builder
	for i := range a.tokens {
		text.WriteString(a.piece(i))
	}
	return text.String()
}

// stopReason picks among an API's words for why the answer ended.
func (a answer) stopReason(finished, limited, calledTool string) string {
	switch {
	case a.tool != nil:
		return calledTool
	case a.limited:
		return limited
	}
	return finished
}

// format words an answer for one API.
type format interface {
	// whole is the body of a plain reply.
	whole() []byte
	// preamble adds the events that come before any output.
	preamble(*events)
	// token adds the piece of output with the given index.
	token(*events, int)
	finish(*events)
	fail(*events, apiError)
}

// reply is the work that a request asks for.
type reply struct {
	promptTokens, tokens int
	whole                func() []byte
	// stream is nil unless the client asked for events.
	stream format
}

func newReply(o Options, endpoint llm.Endpoint, body []byte) (reply, error) {
	r, err := parseRequest(endpoint, body)
	if err != nil {
		return reply{}, err
	}
	a := newAnswer(o, r)
	includeUsage := r.fields["stream_options"].Get("include_usage").Bool()
	var f format
	switch endpoint {
	case llm.Embeddings:
		return newEmbeddingsReply(a.model, r)
	case llm.CountTokens:
		return reply{whole: func() []byte { return fmt.Appendf(nil, `{"input_tokens":%d}`, r.promptTokens) }}, nil
	case llm.Chat:
		f = chatFormat{newChunks(a, "chatcmpl-", "chat.completion.chunk", includeUsage)}
	case llm.Completions:
		f = completionsFormat{newChunks(a, "cmpl-", "text_completion", includeUsage)}
	case llm.Responses:
		f = &responsesFormat{answer: a}
	default:
		f = messagesFormat{a}
	}
	work := reply{promptTokens: a.promptTokens, tokens: a.tokens, whole: f.whole}
	if r.stream {
		work.stream = f
	}
	return work, nil
}
