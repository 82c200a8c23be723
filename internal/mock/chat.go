package mock

import (
	"fmt"

	"tradewind/internal/llm"
)

// chunks is the envelope that chat and completions share.
type chunks struct {
	answer
	// head is the fields that open the reply and every chunk, less the object's name.
	head         string
	chunkObject  string
	includeUsage bool
}

func newChunks(a answer, idPrefix, chunkObject string, includeUsage bool) chunks {
	head := fmt.Sprintf(`"id":"%s%s","created":%d,"model":%s`, idPrefix, a.id, a.created, a.model)
	return chunks{answer: a, head: head, chunkObject: chunkObject, includeUsage: includeUsage}
}

func (c chunks) usage() string {
	return fmt.Sprintf(`{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,`+
		`"prompt_tokens_details":{"cached_tokens":0},"completion_tokens_details":{"reasoning_tokens":0}}`,
		c.promptTokens, c.tokens, c.promptTokens+c.tokens)
}

func (c chunks) finishReason() string { return c.stopReason(`"stop"`, `"length"`, `"tool_calls"`) }

func choice(output, finishReason string) string {
	return `{"index":0,` + output + `,"logprobs":null,"finish_reason":` + finishReason + "}"
}

func (c chunks) envelope(object, choices, tail string) string {
	return "{" + c.head + `,"object":"` + object + `","choices":[` + choices + "]" + tail + "}"
}

func (c chunks) plain(object, output string) []byte {
	return []byte(c.envelope(object, choice(output, c.finishReason()), `,"usage":`+c.usage()))
}

func (c chunks) chunk(e *events, output, finishReason string) {
	tail := ""
	if c.includeUsage {
		tail = `,"usage":null`
	}
	e.data("%s", c.envelope(c.chunkObject, choice(output, finishReason), tail))
}

func (c chunks) lastChunks(e *events, emptyOutput string) {
	c.chunk(e, emptyOutput, c.finishReason())
	if c.includeUsage {
		e.data("%s", c.envelope(c.chunkObject, "", `,"usage":`+c.usage()))
	}
	e.data("[DONE]")
}

func (chunks) fail(e *events, cause apiError) { e.data("%s", cause.body(llm.OpenAI)) }

type chatFormat struct{ chunks }

func (c chatFormat) whole() []byte {
	content := quote(c.text())
	if c.tool != nil {
		content = `null,"tool_calls":[{` + c.callFields(content) + "}]"
	}
	return c.plain("chat.completion", `"message":{"role":"assistant","content":`+content+`,"refusal":null}`)
}

func (c chatFormat) callFields(arguments string) string {
	return fmt.Sprintf(`"id":"call_%s","type":"function","function":{"name":%s,"arguments":%s}`, c.id, quote(c.tool.name), arguments)
}

func (c chatFormat) preamble(e *events) {
	c.chunk(e, `"delta":{"role":"assistant","content":"","refusal":null}`, "null")
}

func (c chatFormat) token(e *events, i int) {
	piece := quote(c.piece(i))
	var delta string
	switch {
	case c.tool == nil:
		delta = `"content":` + piece
	case i == 0:
		delta = `"tool_calls":[{"index":0,` + c.callFields(piece) + "}]"
	default:
		delta = `"tool_calls":[{"index":0,"function":{"arguments":` + piece + "}}]"
	}
	c.chunk(e, `"delta":{`+delta+"}", "null")
}

func (c chatFormat) finish(e *events) { c.lastChunks(e, `"delta":{}`) }

type completionsFormat struct{ chunks }

func (c completionsFormat) whole() []byte { return c.plain(c.chunkObject, `"text":`+quote(c.text())) }

func (completionsFormat) preamble(*events) {}

func (c completionsFormat) token(e *events, i int) { c.chunk(e, `"text":`+quote(c.piece(i)), "null") }

func (c completionsFormat) finish(e *events) { c.lastChunks(e, `"text":""`) }
