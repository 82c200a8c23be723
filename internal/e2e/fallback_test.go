package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"tradewind/internal/llm"
	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

func TestFallbackRoutesWithoutAnyExtproc(t *testing.T) {
	t.Parallel()
	a, b := rig.StartMock(t, mock.Options{}), rig.StartMock(t, mock.Options{})
	page := rig.StartScripted(t, func(w http.ResponseWriter, _ rig.Request) {
		http.Error(w, "<html>"+strings.Repeat("down ", 1<<10), http.StatusBadGateway)
	})
	g := rig.Start(t, rig.Options{Config: fmt.Sprintf(`
backends: {a: {url: %[1]q}, b: {url: %[2]q}, dead: {url: "http://%[3]s/v1"}, vectors: {url: %[2]q, endpoints: [embeddings]}, page: {url: %[4]q}}
models:
  shared: {strategy: weighted, targets: [{backend: a, weight: 4}, {backend: b}, {backend: dead, weight: 0}]}
  mostly-dead: {strategy: weighted, targets: [{backend: dead, weight: 10000}, {backend: a}]}
  split: {strategy: ordered, targets: [{backend: vectors}, {backend: a}]}
  page: {targets: [{backend: page}]}
  org/exact: {targets: [{backend: a, model: exact}]}
  "org/*": {targets: [{backend: b}]}
  "org/*-mini": {targets: [{backend: a, model: mini}]}
  "*coder*": {targets: [{backend: a}]}`, a.URL, b.URL, testbed.FreeAddr(t), page.URL)})

	pickedThenFallback(t, g, func(t *testing.T) {
		for model, want := range map[string]struct {
			backend *rig.Backend
			name    string
		}{"org/exact": {a, "exact"}, "org/large": {b, "org/large"}, "org/x-mini": {a, "mini"}, "a-coder-1": {a, "a-coder-1"}} {
			reply := g.Chat(model)
			rig.Expect(t, reply, http.StatusOK)
			if body := lastSeen(t, want.backend).Body; body != rig.ChatBody(want.name, false) || reply.Header.Get("x-tradewind-model") != model {
				t.Errorf("%s arrived as %s, and was answered with %v", model, body, reply.Header)
			}
		}
		expectRefusal(t, g.Chat("org"), http.StatusNotFound, llm.CodeUnknownModel)
		rig.Expect(t, g.Chat("split"), http.StatusOK, "a")
		rig.Expect(t, g.Do(http.MethodPost, llm.Embeddings.Path(), anyBody("split", false)), http.StatusOK, "vectors")
		expectRefusal(t, g.Chat("page"), http.StatusBadGateway, llm.CodeBackendFailed, "page answered 502")

		names := []string{"mostly-dead", "org/exact", "page", "shared", "split"}
		for dialect, headers := range map[llm.Dialect][]string{llm.OpenAI: nil, llm.Anthropic: {"anthropic-version", "2023-06-01"}} {
			if reply := g.Do(http.MethodGet, llm.ModelsPath+"?limit=20", "", headers...); reply.Body != string(llm.ModelList(dialect, names)) {
				t.Errorf("want a list of %q, got %v", names, reply)
			}
		}
	})

	t.Run("one model's entry is not said to be missing", func(t *testing.T) {
		expectRefusal(t, g.Do(http.MethodGet, llm.ModelsPath+"/shared", ""), http.StatusServiceUnavailable, llm.CodeGateway, "extproc")
	})
	t.Run("weights", func(t *testing.T) {
		served := map[string]int{}
		for range 400 {
			reply := g.Chat("shared")
			served[fmt.Sprint(reply.Backend(), reply.Attempts())]++
		}
		// The bounds are six standard deviations from 80.
		if len(served) != 2 || served["b1"] < 32 || served["b1"] > 128 {
			t.Errorf("want first attempts to go 4 to 1 to a and b, got %v", served)
		}
	})
	t.Run("a dead backend is not drawn twice", func(t *testing.T) {
		for range 10 {
			if reply := g.Stream("mostly-dead"); reply.Backend() != "a" || reply.Attempts() > 2 || !strings.Contains(reply.Body, "[DONE]") {
				t.Fatalf("want a whole stream from a by the second attempt, got %v", reply)
			}
		}
	})
}
