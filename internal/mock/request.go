package mock

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"tradewind/internal/llm"
)

const (
	// bytesPerToken is the usual rule of thumb for English.
	bytesPerToken = 4
	maxSafeDepth  = 100_000
)

// request is the little of a body that shapes the reply.
type request struct {
	endpoint llm.Endpoint
	// fields holds the top level only, so that a large body is walked once.
	fields map[string]gjson.Result
	stream bool
	// maxTokens is zero when the request sets no limit.
	maxTokens    int
	promptTokens int
}

func parseRequest(endpoint llm.Endpoint, body []byte) (request, error) {
	root := gjson.ParseBytes(body)
	if !root.IsObject() || !validJSON(body) {
		return request{}, errors.New("the body is not a JSON object")
	}
	r := request{endpoint: endpoint, fields: root.Map()}
	r.stream = endpoint.Streams() && r.fields["stream"].Bool()
	if r.fields["stream_options"].Type != gjson.Null && !r.stream {
		return request{}, errors.New("the 'stream_options' parameter is only allowed when 'stream' is enabled")
	}
	for _, name := range []string{"max_tokens", "max_completion_tokens", "max_output_tokens"} {
		limit := r.fields[name]
		if limit.Type == gjson.Null {
			continue
		}
		if limit.Type != gjson.Number || limit.Int() < 1 {
			return request{}, fmt.Errorf("'%s' must be a number, at least 1", name)
		}
		r.maxTokens = int(limit.Int())
	}
	promptBytes := 0
	for _, name := range []string{"messages", "prompt", "input", "system", "instructions", "tools"} {
		promptBytes += len(r.fields[name].Raw)
	}
	r.promptTokens = tokensIn(promptBytes)
	return r, nil
}

// validJSON prefers gjson for its speed. gjson recurses without limit, so a body that could nest deeply enough
// to overflow the stack goes to encoding/json, which has one.
func validJSON(body []byte) bool {
	if bytes.Count(body, []byte("["))+bytes.Count(body, []byte("{")) > maxSafeDepth {
		return json.Valid(body)
	}
	return gjson.ValidBytes(body)
}

func tokensIn(length int) int { return max(1, length/bytesPerToken) }

// toolCall is a call with one string argument.
type toolCall struct{ name, parameter string }

// toolResultPaths finds a tool's result in each endpoint's conversation.
var toolResultPaths = map[llm.Endpoint]struct{ field, path string }{
	llm.Chat:      {"messages", `#(role=="tool")`},
	llm.Responses: {"input", `#(type=="function_call_output")`},
	llm.Messages:  {"messages", `#(content.#(type=="tool_result"))`},
}

// toolToCall is the first tool on offer, until the conversation holds a result; otherwise it is nil.
func (r request) toolToCall() *toolCall {
	results, takesTools := toolResultPaths[r.endpoint]
	choice := r.fields["tool_choice"]
	if !takesTools || choice.Str == "none" || choice.Get("type").Str == "none" {
		return nil
	}
	for _, tool := range r.fields["tools"].Array() {
		if function := tool.Get("function"); function.Exists() {
			tool = function
		}
		name := tool.Get("name").Str
		if name == "" {
			continue
		}
		if r.fields[results.field].Get(results.path).Exists() {
			return nil
		}
		return &toolCall{name, cmp.Or(tool.Get("parameters.required.0").Str, tool.Get("input_schema.required.0").Str, "input")}
	}
	return nil
}
