package mock

import (
	"fmt"

	"tradewind/internal/llm"
)

// noOutcome is the end of a response that has no result yet.
const noOutcome = `"incomplete_details":null,"output":[],"usage":null`

// responsesFormat is OpenAI's Responses API.
type responsesFormat struct {
	answer
	sequence int
}

func (r *responsesFormat) whole() []byte {
	reason := "null"
	if r.limited {
		reason = `{"reason":"max_output_tokens"}`
	}
	return []byte(r.response(r.status(), "null", fmt.Sprintf(
		`"incomplete_details":%s,"output":[%s],"usage":{"input_tokens":%d,"input_tokens_details":{"cached_tokens":0},`+
			`"output_tokens":%d,"output_tokens_details":{"reasoning_tokens":0},"total_tokens":%d}`,
		reason, r.item(r.status(), r.text()), r.promptTokens, r.tokens, r.promptTokens+r.tokens)))
}

func (r *responsesFormat) preamble(e *events) {
	started := `"response":` + r.response("in_progress", "null", noOutcome)
	r.event(e, "response.created", started)
	r.event(e, "response.in_progress", started)
	// A function's name is output, so its item opens with the first token.
	if r.tool == nil {
		r.itemEvent(e, "added", "in_progress", "")
		r.outputEvent(e, "content_part.added", `"part":`+textPart(""))
	}
}

func (r *responsesFormat) token(e *events, i int) {
	delta := `"delta":` + quote(r.piece(i))
	if r.tool == nil {
		r.outputEvent(e, "output_text.delta", delta+`,"logprobs":[]`)
		return
	}
	if i == 0 {
		r.itemEvent(e, "added", "in_progress", "")
	}
	r.outputEvent(e, "function_call_arguments.delta", delta)
}

func (r *responsesFormat) finish(e *events) {
	text := r.text()
	if r.tool == nil {
		r.outputEvent(e, "output_text.done", `"text":`+quote(text)+`,"logprobs":[]`)
		r.outputEvent(e, "content_part.done", `"part":`+textPart(text))
	} else {
		r.outputEvent(e, "function_call_arguments.done", `"name":`+quote(r.tool.name)+`,"arguments":`+quote(text))
	}
	r.itemEvent(e, "done", r.status(), text)
	r.event(e, "response."+r.status(), `"response":`+string(r.whole()))
}

func (r *responsesFormat) fail(e *events, cause apiError) {
	object := cause.object(llm.OpenAI)
	r.event(e, "error", `"error":`+object)
	r.event(e, "response.failed", `"response":`+r.response("failed", object, noOutcome))
}

func (r *responsesFormat) event(e *events, name, fields string) {
	e.typed(name, `,%s,"sequence_number":%d`, fields, r.sequence)
	r.sequence++
}

func (r *responsesFormat) itemEvent(e *events, stage, status, output string) {
	r.event(e, "response.output_item."+stage, `"output_index":0,"item":`+r.item(status, output))
}

// outputEvent adds an event about what is inside the item.
func (r *responsesFormat) outputEvent(e *events, name, fields string) {
	if r.tool == nil {
		fields = `"content_index":0,` + fields
	}
	r.event(e, "response."+name, `"item_id":"`+r.itemID()+`","output_index":0,`+fields)
}

func (r *responsesFormat) status() string {
	return r.stopReason("completed", "incomplete", "completed")
}

func (r *responsesFormat) response(status, failure, outcome string) string {
	return fmt.Sprintf(`{"id":"resp_%s","object":"response","created_at":%d,"status":%q,"model":%s,"error":%s,%s}`,
		r.id, r.created, status, r.model, failure, outcome)
}

func (r *responsesFormat) itemID() string {
	if r.tool != nil {
		return "fc_" + r.id
	}
	return "msg_" + r.id
}

func (r *responsesFormat) item(status, output string) string {
	if r.tool != nil {
		return fmt.Sprintf(`{"id":%q,"type":"function_call","status":%q,"call_id":"call_%s","name":%s,"arguments":%s}`,
			r.itemID(), status, r.id, quote(r.tool.name), quote(output))
	}
	content := ""
	if output != "" {
		content = textPart(output)
	}
	return fmt.Sprintf(`{"id":%q,"type":"message","status":%q,"role":"assistant","content":[%s]}`, r.itemID(), status, content)
}

func textPart(text string) string {
	return `{"type":"output_text","annotations":[],"logprobs":[],"text":` + quote(text) + "}"
}
