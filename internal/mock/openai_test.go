package mock_test

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"math"
	"net/http"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/tidwall/gjson"

	"tradewind/internal/mock"
)

const cityArguments = `{"city":"` + fiveTokens + `"}`

var citySchema = map[string]any{"type": "object", "required": []string{"city"}}

func (b backend) openAI() *openai.Client {
	return new(openai.NewClient(option.WithBaseURL(b.url), option.WithAPIKey(key), option.WithMaxRetries(0)))
}

func chatParams() openai.ChatCompletionNewParams {
	return openai.ChatCompletionNewParams{Model: "m", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Hi")}}
}

// chatBothWays returns the plain reply and what the SDK makes of the streamed one.
func chatBothWays(t *testing.T, params openai.ChatCompletionNewParams) []openai.ChatCompletion {
	client := start(t, mock.Options{}).openAI()
	plain, err := client.Chat.Completions.New(t.Context(), params)
	must(t, err)
	params.StreamOptions.IncludeUsage = openai.Bool(true)
	stream := client.Chat.Completions.NewStreaming(t.Context(), params)
	var streamed openai.ChatCompletionAccumulator
	for stream.Next() {
		equal(t, "chunk accepted", streamed.AddChunk(stream.Current()), true)
	}
	must(t, stream.Err())
	return []openai.ChatCompletion{*plain, streamed.ChatCompletion}
}

func TestChat(t *testing.T) {
	params := chatParams()
	for _, reply := range chatBothWays(t, params) {
		equal(t, "text", reply.Choices[0].Message.Content, fiveTokens)
		equal(t, "finish", reply.Choices[0].FinishReason, "stop")
		equal(t, "model", reply.Model, "m")
		equal(t, "usage", [2]int64{reply.Usage.PromptTokens, reply.Usage.CompletionTokens}, [2]int64{8, 5})
	}
	params.MaxCompletionTokens = openai.Int(1)
	for _, reply := range chatBothWays(t, params) {
		equal(t, "text", reply.Choices[0].Message.Content, "alpha")
		equal(t, "finish", reply.Choices[0].FinishReason, "length")
	}
}

func TestChatCallsAToolUntilItHasAResult(t *testing.T) {
	params := chatParams()
	params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: "weather", Parameters: citySchema}))
	for _, reply := range chatBothWays(t, params) {
		call := reply.Choices[0].Message.ToolCalls[0].Function
		equal(t, "call", call.Name+call.Arguments, "weather"+cityArguments)
		equal(t, "finish", reply.Choices[0].FinishReason, "tool_calls")
	}
	params.Messages = append(params.Messages, openai.ToolMessage("sunny", "call_1"))
	for _, reply := range chatBothWays(t, params) {
		equal(t, "text", reply.Choices[0].Message.Content, fiveTokens)
	}
}

func TestChatStreamsUsageOnlyWhenAsked(t *testing.T) {
	b := start(t, mock.Options{})
	_, unasked, _ := b.call(http.MethodPost, chatPath, streamBody)
	equal(t, "mentions of usage", strings.Count(unasked, "usage"), 0)

	_, asked, _ := b.call(http.MethodPost, chatPath, `{"stream":true,"stream_options":{"include_usage":true}}`)
	equal(t, "null usages", strings.Count(asked, `"usage":null`), 1+5+1)
	equal(t, "usage chunks", strings.Count(asked, `"choices":[],"usage":{`), 1)
}

func TestCompletions(t *testing.T) {
	client := start(t, mock.Options{}).openAI()
	params := openai.CompletionNewParams{Model: "m", Prompt: openai.CompletionNewParamsPromptUnion{OfString: openai.String("Hi")}}
	reply, err := client.Completions.New(t.Context(), params)
	must(t, err)
	equal(t, "text", reply.Choices[0].Text, fiveTokens)
	equal(t, "output tokens", reply.Usage.CompletionTokens, 5)

	var text strings.Builder
	stream := client.Completions.NewStreaming(t.Context(), params)
	for stream.Next() {
		text.WriteString(stream.Current().Choices[0].Text)
	}
	must(t, stream.Err())
	equal(t, "streamed text", text.String(), fiveTokens)
}

func TestEmbeddings(t *testing.T) {
	client := start(t, mock.Options{}).openAI()
	for _, c := range []struct {
		input           openai.EmbeddingNewParamsInputUnion
		vectors, tokens int
	}{
		{openai.EmbeddingNewParamsInputUnion{OfString: openai.String("12345678")}, 1, 2},
		{openai.EmbeddingNewParamsInputUnion{OfArrayOfStrings: []string{"a", "b", "c"}}, 3, 3},
		{openai.EmbeddingNewParamsInputUnion{OfArrayOfTokens: []int64{1, 2, 3}}, 1, 3},
		{openai.EmbeddingNewParamsInputUnion{OfArrayOfTokenArrays: [][]int64{{1, 2}, {3, 4}}}, 2, 4},
	} {
		reply, err := client.Embeddings.New(t.Context(), openai.EmbeddingNewParams{Model: "m", Input: c.input, Dimensions: openai.Int(7)})
		must(t, err)
		equal(t, "vectors, dimensions and tokens",
			[3]int{len(reply.Data), len(reply.Data[0].Embedding), int(reply.Usage.PromptTokens)}, [3]int{c.vectors, 7, c.tokens})
	}
}

func TestEmbeddingEncodingsAgree(t *testing.T) {
	b := start(t, mock.Options{})
	_, floats, _ := b.call(http.MethodPost, "/embeddings", `{"input":"a"}`)
	_, encoded, _ := b.call(http.MethodPost, "/embeddings", `{"input":"a","encoding_format":"base64"}`)
	packed, err := base64.StdEncoding.DecodeString(gjson.Get(encoded, "data.0.embedding").Str)
	must(t, err)
	values := gjson.Get(floats, "data.0.embedding").Array()
	equal(t, "lengths", [2]int{len(values), len(packed)}, [2]int{64, 4 * 64})
	for i, value := range values {
		equal(t, "value", math.Float32frombits(binary.LittleEndian.Uint32(packed[4*i:])), float32(value.Num))
	}
}

func TestResponses(t *testing.T) {
	const text = "output_item.added content_part.added output_text.delta output_text.done content_part.done output_item.done "
	withTool := option.WithJSONSet("tools", []any{map[string]any{"type": "function", "name": "weather", "parameters": citySchema}})
	withResult := option.WithJSONSet("input", []any{map[string]any{"type": "function_call_output", "output": "sunny"}})
	for name, c := range map[string]struct {
		options        []option.RequestOption
		events, output string
	}{
		"text":        {nil, text + "completed", fiveTokens},
		"limited":     {[]option.RequestOption{option.WithJSONSet("max_output_tokens", 2)}, text + "incomplete", "alpha says"},
		"tool result": {[]option.RequestOption{withTool, withResult}, text + "completed", fiveTokens},
		"tool call": {
			[]option.RequestOption{withTool},
			"output_item.added function_call_arguments.delta function_call_arguments.done output_item.done completed", cityArguments,
		},
	} {
		t.Run(name, func(t *testing.T) {
			client := start(t, mock.Options{}).openAI()
			plain, err := client.Responses.New(t.Context(), responses.ResponseNewParams{Model: "m"}, c.options...)
			must(t, err)

			var events, deltas strings.Builder
			var last responses.ResponseStreamEventUnion
			stream := client.Responses.NewStreaming(t.Context(), responses.ResponseNewParams{Model: "m"}, c.options...)
			for sequence := int64(0); stream.Next(); sequence++ {
				if stream.Current().Type != last.Type {
					events.WriteString(" " + strings.TrimPrefix(stream.Current().Type, "response."))
				}
				last = stream.Current()
				equal(t, "sequence number", last.SequenceNumber, sequence)
				deltas.WriteString(gjson.Get(last.RawJSON(), "delta").Str)
			}
			must(t, stream.Err())
			equal(t, "events", events.String(), " created in_progress "+c.events)
			equal(t, "deltas", deltas.String(), c.output)
			for _, reply := range []responses.Response{*plain, last.Response} {
				equal(t, "output", reply.OutputText()+reply.Output[0].AsFunctionCall().Arguments, c.output)
				equal(t, "output tokens", int(reply.Usage.OutputTokens), len(strings.Fields(c.output)))
			}
		})
	}
}

func TestOpenAISDKSeesErrors(t *testing.T) {
	b := start(t, mock.Options{})
	client := b.openAI()
	_, err := client.Models.List(t.Context(), option.WithAPIKey("sk-wrong"))
	if refusal, ok := errors.AsType[*openai.Error](err); !ok || refusal.Code != "invalid_api_key" || !strings.Contains(refusal.Message, "sk-wrong") {
		t.Errorf("a wrong key gave %v", err)
	}

	b.SetFault(mock.Fault{Kind: mock.FaultErrorEvent, After: 2})
	for _, stream := range []interface {
		Next() bool
		Err() error
	}{
		client.Chat.Completions.NewStreaming(t.Context(), chatParams()),
		client.Responses.NewStreaming(t.Context(), responses.ResponseNewParams{}),
	} {
		events := 0
		for stream.Next() {
			events++
		}
		if events < 3 || stream.Err() == nil {
			t.Errorf("%T ended after %d events with %v", stream, events, stream.Err())
		}
	}
}
