package mock_test

import (
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"tradewind/internal/mock"
)

func (b backend) anthropic() *anthropic.Client {
	return new(anthropic.NewClient(option.WithBaseURL(strings.TrimSuffix(b.url, "/v1")), option.WithAPIKey(key), option.WithMaxRetries(0)))
}

func messageParams() anthropic.MessageNewParams {
	return anthropic.MessageNewParams{
		Model: "m", MaxTokens: 100, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Hi"))},
	}
}

func streamMessage(t *testing.T, client *anthropic.Client, params anthropic.MessageNewParams) (message anthropic.Message, err error) {
	stream := client.Messages.NewStreaming(t.Context(), params)
	for stream.Next() {
		must(t, message.Accumulate(stream.Current()))
	}
	return message, stream.Err()
}

func TestMessages(t *testing.T) {
	limited, withTool := messageParams(), messageParams()
	limited.MaxTokens = 2
	withTool.Tools = []anthropic.ToolUnionParam{{OfTool: &anthropic.ToolParam{
		Name: "weather", InputSchema: anthropic.ToolInputSchemaParam{Required: []string{"city"}},
	}}}
	withResult := withTool
	withResult.Messages = append(withResult.Messages, anthropic.NewUserMessage(anthropic.NewToolResultBlock("toolu_1", "sunny", false)))

	for name, c := range map[string]struct {
		params anthropic.MessageNewParams
		output string
		reason anthropic.StopReason
	}{
		"text":        {messageParams(), fiveTokens, "end_turn"},
		"limited":     {limited, "alpha says", "max_tokens"},
		"tool call":   {withTool, "weather" + cityArguments, "tool_use"},
		"tool result": {withResult, fiveTokens, "end_turn"},
	} {
		t.Run(name, func(t *testing.T) {
			client := start(t, mock.Options{}).anthropic()
			plain, err := client.Messages.New(t.Context(), c.params)
			must(t, err)
			streamed, err := streamMessage(t, client, c.params)
			must(t, err)
			for _, reply := range []anthropic.Message{*plain, streamed} {
				block := reply.Content[0]
				equal(t, "output", block.Text+block.Name+string(block.Input), c.output)
				equal(t, "stop reason", reply.StopReason, c.reason)
				equal(t, "model", reply.Model, "m")
				equal(t, "output tokens", int(reply.Usage.OutputTokens), len(strings.Fields(c.output)))
			}
		})
	}
}

func TestCountTokensAgreesWithUsage(t *testing.T) {
	client := start(t, mock.Options{}).anthropic()
	reply, err := client.Messages.New(t.Context(), messageParams())
	must(t, err)
	count, err := client.Messages.CountTokens(t.Context(), anthropic.MessageCountTokensParams{Model: "m", Messages: messageParams().Messages})
	must(t, err)
	equal(t, "counts", [2]int64{count.InputTokens, reply.Usage.InputTokens}, [2]int64{14, 14})
}

func TestAnthropicSDKSeesAnErrorEvent(t *testing.T) {
	b := start(t, mock.Options{})
	b.SetFault(mock.Fault{Kind: mock.FaultErrorEvent, After: 2})
	message, err := streamMessage(t, b.anthropic(), messageParams())
	equal(t, "text", message.Content[0].Text, "alpha says")
	if err == nil || !strings.Contains(err.Error(), "overloaded_error") {
		t.Errorf("the stream ended with %v", err)
	}
}

func TestBothSDKsListModels(t *testing.T) {
	b := start(t, mock.Options{})
	anthropicList, err := b.anthropic().Models.List(t.Context(), anthropic.ModelListParams{})
	must(t, err)
	openAIList, err := b.openAI().Models.List(t.Context())
	must(t, err)
	equal(t, "ids", [2]string{anthropicList.Data[0].ID, openAIList.Data[0].ID}, [2]string{"alpha", "alpha"})
}
