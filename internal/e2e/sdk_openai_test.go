package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"tradewind/internal/rig"
)

func openAISDK(g *rig.Gateway, key string) *openai.Client {
	client := openai.NewClient(option.WithBaseURL(g.URL+"/v1"), option.WithAPIKey(key), option.WithMaxRetries(0))
	return &client
}

func sdkChatParams(model string) openai.ChatCompletionNewParams {
	return openai.ChatCompletionNewParams{Model: model, Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Hi")}}
}

func TestOpenAISDK(t *testing.T) {
	t.Parallel()
	client := openAISDK(startForSDKs(t), sdkKey)
	for name, test := range map[string]func(*testing.T, *openai.Client){
		"chat": openAIChat, "tools": openAITools, "completions": openAICompletions,
		"embeddings": openAIEmbeddings, "responses": openAIResponses, "models": openAIModels,
	} {
		t.Run(name, func(t *testing.T) { test(t, client) })
	}
}

func streamOpenAIChat(t *testing.T, client *openai.Client, params openai.ChatCompletionNewParams) openai.ChatCompletion {
	t.Helper()
	var whole openai.ChatCompletionAccumulator
	for _, chunk := range sdkEvents(t, client.Chat.Completions.NewStreaming(t.Context(), params)) {
		if !whole.AddChunk(chunk) {
			t.Fatalf("the SDK could not add the chunk %s", chunk.RawJSON())
		}
	}
	return whole.ChatCompletion
}

func openAIChat(t *testing.T, client *openai.Client) {
	params := sdkChatParams(sdkModel)
	plain, err := client.Chat.Completions.New(t.Context(), params)
	sdkSucceeded(t, err)
	unasked := streamOpenAIChat(t, client, params)
	params.StreamOptions.IncludeUsage = openai.Bool(true)
	asked := streamOpenAIChat(t, client, params)

	expectSDKAnswers(t, plain.Choices[0].Message.Content, unasked.Choices[0].Message.Content, asked.Choices[0].Message.Content)
	if want := plain.Usage.TotalTokens; want == 0 || asked.Usage.TotalTokens != want || unasked.Usage.TotalTokens != 0 {
		t.Errorf("tokens: %d plain, %d streamed with usage, %d streamed without", want, asked.Usage.TotalTokens, unasked.Usage.TotalTokens)
	}
}

func openAITools(t *testing.T, client *openai.Client) {
	params := sdkChatParams(sdkModel)
	params.Tools = []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
		Name: sdkTool, Parameters: openai.FunctionParameters{"type": "object", "properties": sdkToolProperties, "required": []string{"city"}},
	})}
	plain, err := client.Chat.Completions.New(t.Context(), params)
	sdkSucceeded(t, err)
	asking := plain.Choices[0].Message
	for _, message := range []openai.ChatCompletionMessage{asking, streamOpenAIChat(t, client, params).Choices[0].Message} {
		if len(message.ToolCalls) != 1 {
			t.Fatalf("want one tool call, got %+v", message)
		}
		expectSDKToolCall(t, message.ToolCalls[0].Function.Name, message.ToolCalls[0].Function.Arguments)
	}

	params.Messages = append(params.Messages, asking.ToParam(), openai.ToolMessage("Sunny", asking.ToolCalls[0].ID))
	final, err := client.Chat.Completions.New(t.Context(), params)
	sdkSucceeded(t, err)
	expectSDKAnswers(t, final.Choices[0].Message.Content)
}

func openAICompletions(t *testing.T, client *openai.Client) {
	params := openai.CompletionNewParams{Model: sdkModel, Prompt: openai.CompletionNewParamsPromptUnion{OfString: openai.String("Hi")}}
	plain, err := client.Completions.New(t.Context(), params)
	sdkSucceeded(t, err)
	var streamed strings.Builder
	for _, chunk := range sdkEvents(t, client.Completions.NewStreaming(t.Context(), params)) {
		// Indexing is what callers do, and it would panic on a usage chunk that they never asked for.
		streamed.WriteString(chunk.Choices[0].Text)
	}
	expectSDKAnswers(t, plain.Choices[0].Text, streamed.String())
}

func openAIEmbeddings(t *testing.T, client *openai.Client) {
	const dimensions = 8
	for name, c := range map[string]struct {
		input   openai.EmbeddingNewParamsInputUnion
		vectors int
	}{
		"a text":       {openai.EmbeddingNewParamsInputUnion{OfString: openai.String("Hi")}, 1},
		"texts":        {openai.EmbeddingNewParamsInputUnion{OfArrayOfStrings: []string{"Hi", "there"}}, 2},
		"tokens":       {openai.EmbeddingNewParamsInputUnion{OfArrayOfTokens: []int64{1, 2, 3}}, 1},
		"token arrays": {openai.EmbeddingNewParamsInputUnion{OfArrayOfTokenArrays: [][]int64{{1, 2}, {3}}}, 2},
	} {
		reply, err := client.Embeddings.New(t.Context(), openai.EmbeddingNewParams{Model: sdkModel, Input: c.input, Dimensions: openai.Int(dimensions)})
		sdkSucceeded(t, err)
		if len(reply.Data) != c.vectors || len(reply.Data[0].Embedding) != dimensions || reply.Usage.PromptTokens == 0 {
			t.Errorf("%s: want %d vectors of %d, got %s", name, c.vectors, dimensions, reply.RawJSON())
		}
	}
}

func openAIResponses(t *testing.T, client *openai.Client) {
	params := responses.ResponseNewParams{Model: sdkModel, Input: responses.ResponseNewParamsInputUnion{OfString: openai.String("Hi")}}
	plain, err := client.Responses.New(t.Context(), params)
	sdkSucceeded(t, err)
	var deltas, completed string
	for _, event := range sdkEvents(t, client.Responses.NewStreaming(t.Context(), params)) {
		switch event.Type {
		case "response.output_text.delta":
			deltas += event.AsResponseOutputTextDelta().Delta
		case "response.completed":
			completed = event.AsResponseCompleted().Response.OutputText()
		}
	}
	expectSDKAnswers(t, plain.OutputText(), deltas, completed)
}

func openAIModels(t *testing.T, client *openai.Client) {
	var names []string
	for _, model := range sdkEvents(t, client.Models.ListAutoPaging(t.Context())) {
		names = append(names, model.ID)
	}
	if !slices.Equal(names, sdkTenantModels) {
		t.Errorf("listed %q, want %q", names, sdkTenantModels)
	}
	for _, name := range sdkTenantModels {
		model, err := client.Models.Get(t.Context(), name)
		sdkSucceeded(t, err)
		if model.ID != name {
			t.Errorf("asked for %s, got %s", name, model.RawJSON())
		}
	}
}
