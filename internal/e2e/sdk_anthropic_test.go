package e2e

import (
	"slices"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"tradewind/internal/rig"
)

func anthropicSDK(g *rig.Gateway, key string) *anthropic.Client {
	client := anthropic.NewClient(option.WithBaseURL(g.URL), option.WithAPIKey(key), option.WithMaxRetries(0))
	return &client
}

func sdkMessageParams(model string) anthropic.MessageNewParams {
	return anthropic.MessageNewParams{
		Model: model, MaxTokens: 100, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Hi"))},
	}
}

func TestAnthropicSDK(t *testing.T) {
	t.Parallel()
	client := anthropicSDK(startForSDKs(t), sdkKey)
	for name, test := range map[string]func(*testing.T, *anthropic.Client){
		"messages": anthropicMessages, "tools": anthropicTools, "models": anthropicModels,
	} {
		t.Run(name, func(t *testing.T) { test(t, client) })
	}
}

func streamAnthropicMessage(t *testing.T, client *anthropic.Client, params anthropic.MessageNewParams) *anthropic.Message {
	t.Helper()
	var whole anthropic.Message
	for _, event := range sdkEvents(t, client.Messages.NewStreaming(t.Context(), params)) {
		sdkSucceeded(t, whole.Accumulate(event))
	}
	return &whole
}

func anthropicMessages(t *testing.T, client *anthropic.Client) {
	params := sdkMessageParams(sdkModel)
	plain, err := client.Messages.New(t.Context(), params)
	sdkSucceeded(t, err)
	streamed := streamAnthropicMessage(t, client, params)
	expectSDKAnswers(t, plain.Content[0].Text, streamed.Content[0].Text)
	if streamed.StopReason != anthropic.StopReasonEndTurn || streamed.Usage.OutputTokens != plain.Usage.OutputTokens {
		t.Errorf("the stream ended with %q after %d tokens, and the plain call took %d",
			streamed.StopReason, streamed.Usage.OutputTokens, plain.Usage.OutputTokens)
	}

	count, err := client.Messages.CountTokens(t.Context(), anthropic.MessageCountTokensParams{Model: params.Model, Messages: params.Messages})
	sdkSucceeded(t, err)
	if count.InputTokens == 0 || count.InputTokens != plain.Usage.InputTokens {
		t.Errorf("counted %d tokens, and the message used %d", count.InputTokens, plain.Usage.InputTokens)
	}
}

func anthropicTools(t *testing.T, client *anthropic.Client) {
	params := sdkMessageParams(sdkModel)
	params.Tools = []anthropic.ToolUnionParam{{OfTool: &anthropic.ToolParam{
		Name: sdkTool, InputSchema: anthropic.ToolInputSchemaParam{Properties: sdkToolProperties, Required: []string{"city"}},
	}}}
	asking, err := client.Messages.New(t.Context(), params)
	sdkSucceeded(t, err)
	for _, message := range []*anthropic.Message{asking, streamAnthropicMessage(t, client, params)} {
		if message.StopReason != anthropic.StopReasonToolUse || len(message.Content) != 1 {
			t.Fatalf("want one tool call, got %s", message.RawJSON())
		}
		expectSDKToolCall(t, message.Content[0].Name, string(message.Content[0].Input))
	}

	params.Messages = append(params.Messages, asking.ToParam(),
		anthropic.NewUserMessage(anthropic.NewToolResultBlock(asking.Content[0].ID, "Sunny", false)))
	final, err := client.Messages.New(t.Context(), params)
	sdkSucceeded(t, err)
	expectSDKAnswers(t, final.Content[0].Text)
}

func anthropicModels(t *testing.T, client *anthropic.Client) {
	var names []string
	for _, model := range sdkEvents(t, client.Models.ListAutoPaging(t.Context(), anthropic.ModelListParams{})) {
		names = append(names, model.ID)
	}
	if !slices.Equal(names, sdkTenantModels) {
		t.Errorf("listed %q, want %q", names, sdkTenantModels)
	}
	for _, name := range sdkTenantModels {
		model, err := client.Models.Get(t.Context(), name, anthropic.ModelGetParams{})
		sdkSucceeded(t, err)
		if model.ID != name || model.DisplayName != name {
			t.Errorf("asked for %s, got %s", name, model.RawJSON())
		}
	}
}
