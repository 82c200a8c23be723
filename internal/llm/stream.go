package llm

import (
	"bytes"
	"strings"

	"github.com/tidwall/gjson"
)

// Progress is how far the opening of an event stream has come.
type Progress uint8

// The stages of an opening.
const (
	// Preamble is everything that commits a backend to nothing: comments, pings, roles, ids.
	Preamble Progress = iota
	// Answering starts with the first text, reasoning or tool call, or with the end of an empty answer.
	Answering
	Failed
)

// Opening watches an event stream until its first token.
type Opening struct {
	Endpoint Endpoint
	// Failure is set once Feed returns Failed.
	Failure Failure
	// ResponseID is set by a Responses stream's first event.
	ResponseID string
	// Shape is whole once Feed returns Answering.
	Shape StreamShape

	partial []byte
}

// Feed takes the next bytes of the stream, split anywhere. The caller bounds how much it feeds.
func (o *Opening) Feed(chunk []byte) Progress {
	for {
		end := bytes.IndexAny(chunk, "\r\n")
		if end < 0 {
			o.partial = append(o.partial, chunk...)
			return Preamble
		}
		line := chunk[:end]
		if len(o.partial) > 0 {
			line, o.partial = append(o.partial, line...), nil
		}
		o.Shape.Event += int64(len(line)) + 1
		if data, isData := bytes.CutPrefix(line, []byte("data:")); isData {
			if progress := o.judge(gjson.ParseBytes(data)); progress != Preamble {
				o.Shape.Event++ // The blank line that ends it.
				return progress
			}
		}
		if !bytes.HasPrefix(line, []byte("event:")) {
			o.Shape = StreamShape{Preamble: o.Shape.Preamble + o.Shape.Event}
		}
		chunk = chunk[end+1:]
	}
}

func (o *Opening) judge(event gjson.Result) Progress {
	kind := event.Get("type").Str
	if kind == "response.created" {
		o.ResponseID = event.Get("response.id").Str
	}
	switch {
	case kind == "response.failed":
		o.Failure = classifyEmbedded(event.Get("response"))
	case kind == "error", isSet(event.Get("error")), event.Get("object").Str == "error":
		o.Failure = classifyEmbedded(event)
	case isSet(event.Get("x_groq.error")):
		o.Failure = classifyEmbedded(event.Get("x_groq"))
	case o.answers(kind, event):
		return Answering
	default:
		return Preamble
	}
	return Failed
}

func (o *Opening) answers(kind string, event gjson.Result) bool {
	switch o.Endpoint {
	case Responses:
		return kind == "response.completed" || kind == "response.incomplete" ||
			strings.HasSuffix(kind, ".delta") && isSet(event.Get("delta")) ||
			kind == "response.output_item.added" && isToolCall(event.Get("item.type").Str)
	case Messages:
		return kind == "content_block_delta" || kind == "message_delta" || kind == "message_stop" ||
			kind == "content_block_start" && isToolCall(event.Get("content_block.type").Str)
	default:
		for _, choice := range event.Get("choices").Array() {
			if isSet(choice.Get("text")) || isSet(choice.Get("finish_reason")) || hasOutput(choice.Get("delta")) {
				return true
			}
		}
		return false
	}
}

// isToolCall is true of every kind of block but those that open empty.
func isToolCall(kind string) bool {
	return kind != "message" && kind != "reasoning" && kind != "text" && kind != "thinking"
}

func hasOutput(delta gjson.Result) bool {
	for _, field := range []string{
		"content", "reasoning", "reasoning_content", "reasoning_details", "tool_calls", "function_call", "refusal", "audio",
	} {
		if isSet(delta.Get(field)) {
			return true
		}
	}
	return false
}
