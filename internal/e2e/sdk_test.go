package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/openai/openai-go/v3"
	"github.com/tidwall/gjson"

	"tradewind/internal/llm"
	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

const (
	sdkKey     = "key-client"
	sdkBackend = "cloud"
	sdkModel   = "org/big"
	sdkTool    = "weather"
)

var (
	sdkTenantModels   = []string{"down", sdkModel}
	sdkToolProperties = map[string]any{"city": map[string]any{"type": "string"}}
)

// startForSDKs gives sdkModel a second target, since only then does the gateway wait for a first token.
func startForSDKs(t *testing.T) *rig.Gateway {
	t.Helper()
	backend := rig.StartMock(t, mock.Options{Name: sdkBackend, Key: "key-backend"})
	return rig.Start(t, rig.Options{
		Env: []string{"CLIENT_KEY=" + sdkKey, "BACKEND_KEY=key-backend"},
		Config: fmt.Sprintf(`
gateway: {max_body: 4KiB}
backends:
  up: {url: %q, api_key: {env: BACKEND_KEY}}
  down: {url: "http://%s/v1"}
models:
  %[3]s: {strategy: ordered, targets: [{backend: up, model: big-v2}, {backend: down}]}
  down: {targets: [{backend: down}]}
  private: {targets: [{backend: up}]}
tenants: {acme: {api_keys: [{env: CLIENT_KEY}], models: [%[3]s, down]}}`, backend.URL, testbed.FreeAddr(t), sdkModel),
	})
}

func sdkSucceeded(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sdkEvents reads a stream or a pager of either SDK to its end.
func sdkEvents[T any](t *testing.T, stream interface {
	Next() bool
	Current() T
	Err() error
},
) (events []T) {
	t.Helper()
	for stream.Next() {
		events = append(events, stream.Current())
	}
	sdkSucceeded(t, stream.Err())
	return events
}

// expectSDKAnswers checks that each text is the mock's whole answer, of which every token is a word.
func expectSDKAnswers(t *testing.T, texts ...string) {
	t.Helper()
	for i, text := range texts {
		if !strings.HasPrefix(text, sdkBackend) || len(strings.Fields(text)) != mock.DefaultTokens || text != texts[0] {
			t.Errorf("text %d of %q is not the mock's whole answer", i, texts)
		}
	}
}

func expectSDKToolCall(t *testing.T, name, arguments string) {
	t.Helper()
	if name != sdkTool || !gjson.Valid(arguments) {
		t.Fatalf("want a call to %s, got %s(%s)", sdkTool, name, arguments)
	}
	expectSDKAnswers(t, gjson.Get(arguments, "city").Str)
}

// sdkError is what an SDK understood of an error.
type sdkError struct {
	status              int
	kind, code, message string
}

func parsedBySDK(err error) sdkError {
	if e, ok := errors.AsType[*openai.Error](err); ok {
		return sdkError{e.StatusCode, e.Type, e.Code, e.Message}
	}
	if e, ok := errors.AsType[*anthropic.Error](err); ok {
		return sdkError{e.StatusCode, string(e.Type()), gjson.Get(e.RawJSON(), "error.code").Str, e.Message}
	}
	return sdkError{}
}

func TestSDKsParseTheGatewaysErrors(t *testing.T) {
	t.Parallel()
	g := startForSDKs(t)
	for _, c := range []struct {
		name, key, model          string
		status                    int
		code                      string
		openAIKind, anthropicKind string
	}{
		{"wrong key", "wrong", sdkModel, http.StatusUnauthorized, llm.CodeInvalidKey, "authentication_error", "authentication_error"},
		{"no model", sdkKey, "", http.StatusBadRequest, llm.CodeInvalidBody, "invalid_request_error", "invalid_request_error"},
		{"unknown model", sdkKey, `a "quoted" name`, http.StatusNotFound, llm.CodeUnknownModel, "invalid_request_error", "not_found_error"},
		{"another's model", sdkKey, "private", http.StatusNotFound, llm.CodeUnknownModel, "invalid_request_error", "not_found_error"},
		{"too large", sdkKey, strings.Repeat("x", 16<<10), http.StatusRequestEntityTooLarge, llm.CodeTooLarge, "invalid_request_error", "request_too_large"},
		{"backend down", sdkKey, "down", http.StatusServiceUnavailable, llm.CodeBackendFailed, "server_error", "api_error"},
	} {
		t.Run(c.name, func(t *testing.T) {
			expect := func(kind string, err error) {
				t.Helper()
				if got := parsedBySDK(err); got.message == "" || got != (sdkError{c.status, kind, c.code, got.message}) {
					t.Errorf("want %d %s %s with a message, got %+v from %v", c.status, kind, c.code, got, err)
				}
			}
			open, claude := openAISDK(g, c.key), anthropicSDK(g, c.key)
			_, err := open.Chat.Completions.New(t.Context(), sdkChatParams(c.model))
			expect(c.openAIKind, err)
			expect(c.openAIKind, open.Chat.Completions.NewStreaming(t.Context(), sdkChatParams(c.model)).Err())
			_, err = claude.Messages.New(t.Context(), sdkMessageParams(c.model))
			expect(c.anthropicKind, err)
			expect(c.anthropicKind, claude.Messages.NewStreaming(t.Context(), sdkMessageParams(c.model)).Err())

			if c.status == http.StatusUnauthorized || c.status == http.StatusNotFound {
				_, err = open.Models.Get(t.Context(), c.model)
				expect(c.openAIKind, err)
				_, err = claude.Models.Get(t.Context(), c.model, anthropic.ModelGetParams{})
				expect(c.anthropicKind, err)
			}
		})
	}
}
