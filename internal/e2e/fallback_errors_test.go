package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"testing"

	"tradewind/internal/llm"
	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

// expectDialect wants exactly the fields that the extproc would give the same error.
func expectDialect(t *testing.T, reply rig.Reply, dialect llm.Dialect) {
	t.Helper()
	want := (&llm.Error{Status: reply.Status, Code: reply.Field("error.code"), Message: reply.Field("error.message")}).Fields(dialect)
	var got map[string]any
	if err := json.Unmarshal([]byte(reply.Body), &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("want the shape %v, got %v", want, reply)
	}
}

func TestEnvoysOwnErrorsComeInTheCallersShape(t *testing.T) {
	t.Parallel()
	resetting, hanging := rig.StartMock(t, mock.Options{}), rig.StartMock(t, mock.Options{})
	resetting.SetFault(mock.Fault{Kind: mock.FaultReset})
	hanging.SetFault(mock.Fault{Kind: mock.FaultHang})
	g := rig.Start(t, rig.Options{Env: keysOf("acme"), Config: fmt.Sprintf(`
gateway: {attempts: 1}
backends: {dead: {url: "http://%s/other/base", probe: {health: false}}, resetting: {url: %q}, hanging: {url: %q}}
models:
  dead: {targets: [{backend: dead}]}
  resetting: {targets: [{backend: resetting}]}
  hanging: {timeouts: {total: 100ms}, targets: [{backend: hanging}]}
tenants: {acme: {api_keys: [{env: KEY_acme}]}}`, testbed.FreeAddr(t), resetting.URL, hanging.URL)})
	upgrade := as("acme", "Connection", "Upgrade", "Upgrade", "websocket")

	pickedThenFallback(t, g, func(t *testing.T) {
		for _, endpoint := range []llm.Endpoint{llm.Responses, llm.Messages} {
			path := endpoint.Path() + "?beta=true"
			post := func(model string, headers ...string) rig.Reply {
				return g.Do(http.MethodPost, path, anyBody(model, false), headers...)
			}
			for _, c := range []struct {
				reply       rig.Reply
				status      int
				code, cause string
			}{
				{post("dead"), http.StatusUnauthorized, llm.CodeInvalidKey, "API key"},
				{g.Do(http.MethodGet, path, "", upgrade...), http.StatusUpgradeRequired, llm.CodeUnknownPath, "WebSocket"},
				{post("dead", as("acme")...), http.StatusServiceUnavailable, llm.CodeBackendFailed, "dead could not be reached"},
				{post("resetting", as("acme")...), http.StatusBadGateway, llm.CodeBackendFailed, "resetting broke off"},
				{post("hanging", as("acme")...), http.StatusGatewayTimeout, llm.CodeTimeout, "total timeout"},
				{post("unknown", as("acme")...), http.StatusNotFound, llm.CodeUnknownModel, "does not exist"},
				{g.Do(http.MethodPost, path, "", as("acme")...), http.StatusBadRequest, llm.CodeInvalidBody, "body"},
				{g.Do(http.MethodGet, path, "", as("acme")...), http.StatusNotFound, llm.CodeUnknownPath, "no such endpoint"},
				{g.Do(http.MethodPost, endpoint.Path()+"/batches", "{}", as("acme")...), http.StatusNotFound, llm.CodeUnknownPath, "no such endpoint"},
			} {
				expectRefusal(t, c.reply, c.status, c.code, c.cause)
				expectDialect(t, c.reply, endpoint.Dialect())
				if private := c.reply.Header.Get("x-tradewind-retry") + c.reply.Header.Get("x-tradewind-target"); private != "" {
					t.Errorf("private headers came with %v: %v", c.reply, c.reply.Header)
				}
			}
		}
		expectDialect(t, g.Do(http.MethodGet, llm.ModelsPath, ""), llm.OpenAI)
		expectDialect(t, g.Do(http.MethodGet, llm.ModelsPath, "", "anthropic-version", "2023-06-01"), llm.Anthropic)
	})
}
