package llm

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var preambles = map[Endpoint]string{
	Chat: ": PROCESSING\n\n" + `data: {"choices":[],"prompt_filter_results":[{}]}` + "\n\n" +
		`data: {"choices":[{"delta":{"role":"assistant","content":"","tool_calls":[],"refusal":null},"finish_reason":null}]}` + "\n\n",
	Completions: `data: {"choices":[{"text":""}]}` + "\n\n",
	Responses: "event: response.created\n" + `data: {"type":"response.created","response":{"error":null}}` + "\n\n" +
		`data: {"type":"response.output_item.added","item":{"type":"reasoning"}}` + "\n\n",
	Messages: `data: {"type":"message_start"}` + "\n\n" + `data: {"type":"ping"}` + "\n\n" +
		`data: {"type":"content_block_start","content_block":{"type":"text","text":""}}` + "\n\n",
}

type firstEvent struct {
	endpoint Endpoint
	data     string
	// failure is Success for an event that answers.
	failure Class
}

var firstEvents = []firstEvent{
	{Chat, `{"choices":[{"delta":{"content":" "}}]}`, Success},
	{Chat, `{"choices":[{"delta":{"reasoning_content":"Hm"}}]}`, Success},
	{Chat, `{"choices":[{"delta":{"tool_calls":[{"id":"1"}]}}]}`, Success},
	{Chat, `{"choices":[{"delta":{},"finish_reason":"length"}]}`, Success},
	{Chat, `{"error":{"type":"insufficient_quota"}}`, NoMoney},
	{Chat, `{"error":{"code":502},"choices":[{"finish_reason":"error"}]}`, Broken},
	{Chat, `{"object":"error","code":400,"message":"bad temperature"}`, CallersFault},
	{Chat, `{"choices":[],"x_groq":{"error":"stopped"}}`, Broken},
	{Completions, `{"choices":[{"text":"a"}]}`, Success},
	{Responses, `{"type":"response.output_text.delta","delta":"a"}`, Success},
	{Responses, `{"type":"response.output_item.added","item":{"type":"function_call"}}`, Success},
	{Responses, `{"type":"error","code":"rate_limit_exceeded"}`, Throttled},
	{Responses, `{"type":"response.failed","response":{"error":{"code":"context_length_exceeded"}}}`, DoesNotFit},
	{Messages, `{"type":"content_block_delta"}`, Success},
	{Messages, `{"type":"error","error":{"type":"overloaded_error"}}`, Busy},
}

func TestOpeningDecidesAtTheSamePlaceHoweverItIsSplit(t *testing.T) {
	for _, event := range firstEvents {
		rapid.Check(t, func(t *rapid.T) {
			newline := rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "newline")
			rest := strings.ReplaceAll(preambles[event.endpoint], "\n", newline) + "data:" + event.data
			opening := Opening{Endpoint: event.endpoint}
			for rest != "" {
				size := rapid.IntRange(1, len(rest)).Draw(t, "size")
				if progress := opening.Feed([]byte(rest[:size])); progress != Preamble {
					t.Fatalf("%s: decided with %q to come", event.data, rest[size:])
				}
				rest = rest[size:]
			}
			progress := opening.Feed([]byte(newline))
			if progress == Preamble || (progress == Failed) != (event.failure != Success) || opening.Failure.Class != event.failure {
				t.Fatalf("%s: got %v and %+v", event.data, progress, opening.Failure)
			}
		})
	}
}

func TestUsageKeepsTheLatestCount(t *testing.T) {
	for text, want := range map[string]Usage{
		`"usage":null} {"usage": {"prompt_tokens":9,"completion_tokens":1}} {"usage":{"prompt_tokens":9,"completion_tokens":4}}`: {Input: 9, Output: 4},
		`"usage":{"input_tokens":100,"cache_read_input_tokens":900,"output_tokens":1} "usage":{"output_tokens":7}`:               {Input: 1000, Output: 7, Cached: 900},
		`"x_groq":{"usage":{"prompt_tokens":3,"completion_tokens":2}} "usage":{"prompt_tok`:                                      {Input: 3, Output: 2},
		`"content":"\"usage\":{\"prompt_tokens\":5}"`:                                                                            {},
	} {
		var got Usage
		if got.Read([]byte(text)); got != want {
			t.Errorf("%s: want %v, got %v", text, want, got)
		}
	}
}
