package mock

import (
	"fmt"

	"tradewind/internal/llm"
)

// messagesFormat is Anthropic's Messages API.
type messagesFormat struct{ answer }

func (m messagesFormat) whole() []byte {
	return []byte(m.message(m.block(m.text()), m.reason(), m.tokens))
}

func (m messagesFormat) preamble(e *events) {
	e.typed("message_start", `,"message":%s`, m.message("", "null", 1))
	// A tool's name is output, so its block opens with the first token.
	if m.tool == nil {
		m.openBlock(e, "")
	}
	e.typed("ping", "")
}

func (m messagesFormat) token(e *events, i int) {
	kind, field := "text_delta", "text"
	if m.tool != nil {
		kind, field = "input_json_delta", "partial_json"
		if i == 0 {
			m.openBlock(e, "{}")
		}
	}
	e.typed("content_block_delta", `,"index":0,"delta":{"type":%q,%q:%s}`, kind, field, quote(m.piece(i)))
}

func (m messagesFormat) finish(e *events) {
	e.typed("content_block_stop", `,"index":0`)
	e.typed("message_delta", `,"delta":{"stop_reason":%s,"stop_sequence":null},"usage":%s`, m.reason(), m.usage(m.tokens))
	e.typed("message_stop", "")
}

func (messagesFormat) fail(e *events, cause apiError) {
	e.typed("error", `,"error":%s`, cause.object(llm.Anthropic))
}

func (m messagesFormat) openBlock(e *events, empty string) {
	e.typed("content_block_start", `,"index":0,"content_block":%s`, m.block(empty))
}

func (m messagesFormat) block(output string) string {
	if m.tool != nil {
		return fmt.Sprintf(`{"type":"tool_use","id":"toolu_%s","name":%s,"input":%s}`, m.id, quote(m.tool.name), output)
	}
	return `{"type":"text","text":` + quote(output) + "}"
}

func (m messagesFormat) message(content, stopReason string, outputTokens int) string {
	return fmt.Sprintf(`{"model":%s,"id":"msg_%s","type":"message","role":"assistant","content":[%s],`+
		`"stop_reason":%s,"stop_sequence":null,"usage":%s}`, m.model, m.id, content, stopReason, m.usage(outputTokens))
}

func (m messagesFormat) reason() string {
	return m.stopReason(`"end_turn"`, `"max_tokens"`, `"tool_use"`)
}

func (m messagesFormat) usage(outputTokens int) string {
	return fmt.Sprintf(`{"input_tokens":%d,"cache_creation_input_tokens":0,"cache_read_input_tokens":0,"output_tokens":%d}`,
		m.promptTokens, outputTokens)
}
