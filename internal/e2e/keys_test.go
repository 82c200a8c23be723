package e2e

import (
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"tradewind/internal/llm"
	"tradewind/internal/mock"
	"tradewind/internal/rig"
)

func lastSeen(t *testing.T, backend *rig.Backend) rig.Request {
	t.Helper()
	seen := backend.Seen()
	if len(seen) == 0 {
		t.Fatalf("%s saw no request", backend.URL)
	}
	return seen[len(seen)-1]
}

// An Azure-style backend is throttled, a second fails, and a third needs no key.
func TestCredentialsTravelOneHopOnly(t *testing.T) {
	t.Parallel()
	withAndWithoutExtprocs(t, func(t *testing.T, start func(rig.Options) *rig.Gateway) {
		a, b, c := rig.StartMock(t, mock.Options{}), rig.StartMock(t, mock.Options{}), rig.StartMock(t, mock.Options{})
		a.SetFault(mock.Fault{Kind: mock.FaultStatus, Status: http.StatusTooManyRequests})
		b.SetFault(mock.Fault{Kind: mock.FaultStatus, Status: http.StatusInternalServerError})
		g := start(rig.Options{Env: keysOf("a", "b", "acme"), Config: fmt.Sprintf(`
backends:
  a:
    url: http://%s/openai/deployments/one
    api_key: {env: KEY_a, header: api-key}
    query: {api-version: "2024-10-21"}
    headers: {x-share: "100%% of %%REQ(authorization)%%", x-note: fixed}
  b: {url: %q, api_key: {env: KEY_b}}
  c: {url: %q}
models: {m: {strategy: ordered, targets: [{backend: a, model: a-long-name}, {backend: b, model: b}, {backend: c}]}}
tenants: {acme: {api_keys: [{env: KEY_acme}]}}`, a.Address, b.URL, c.URL)})

		headers := as("acme", "x-note", "mine", "anthropic-beta", "tools", "x-tradewind-session", "s", "Accept-Encoding", "gzip")
		for _, name := range []string{
			"x-api-key", "api-key", "Cookie", "Proxy-Authorization", "x-goog-api-key", "OpenAI-Organization", "OpenAI-Project", "X-Forwarded-For",
		} {
			headers = append(headers, name, "secret-acme")
		}
		const query = "?z=a%20b%26c%0D%0A+d&key=secret-acme&flag&z=2&API%5Fkey=secret-acme&api-version=old"
		rig.Expect(t, g.Do(http.MethodPost, rig.ChatPath+query, rig.ChatBody("m", false), headers...), http.StatusOK, "c")

		for _, want := range []struct {
			backend              *rig.Backend
			path, model, version string
			headers              http.Header
		}{
			{a, "/openai/deployments/one/chat/completions", "a-long-name", "2024-10-21",
				http.Header{"Api-Key": {"secret-a"}, "X-Note": {"fixed"}, "X-Share": {"100% of %REQ(authorization)%"}}},
			{b, rig.ChatPath, "b", "old", http.Header{"Authorization": {"Bearer secret-b"}, "X-Note": {"mine"}}},
			{c, rig.ChatPath, "m", "old", http.Header{"X-Note": {"mine"}}},
		} {
			seen := lastSeen(t, want.backend)
			if len(want.backend.Seen()) != 1 || seen.Host != want.backend.Address || seen.Body != rig.ChatBody(want.model, false) {
				t.Errorf("want one request with its own host and model, got %v", want.backend.Seen())
			}
			if seen.Target != want.path+"?z=a%20b%26c%0D%0A+d&flag&z=2&api-version="+want.version {
				t.Errorf("%s was called at %s", want.model, seen.Target)
			}
			want.headers.Set("Anthropic-Beta", "tools")
			for _, usual := range []string{"Content-Length", "Content-Type", "User-Agent", "X-Request-Id"} {
				seen.Header.Del(usual)
			}
			if !reflect.DeepEqual(seen.Header, want.headers) {
				t.Errorf("want the headers %v, got %v", want.headers, seen.Header)
			}
		}
	})
}

func TestOperatorsAccountIsNotShownToCallers(t *testing.T) {
	t.Parallel()
	private := []string{"Set-Cookie", "OpenAI-Organization", "Alt-Svc", "Access-Control-Allow-Origin", "x-tradewind-region"}
	g := rig.Start(t, rig.Options{Config: inOrder("", rig.StartScripted(t, func(w http.ResponseWriter, _ rig.Request) {
		for _, name := range append(private, "x-note") {
			w.Header().Set(name, "backend's")
		}
		fmt.Fprint(w, `{"choices":[]}`)
	}))})
	pickedThenFallback(t, g, func(t *testing.T) {
		reply := g.Chat("m")
		rig.Expect(t, reply, http.StatusOK, "a")
		if reply.Header.Get("x-note") == "" || strings.Count(fmt.Sprint(reply.Header), "backend's") != 1 {
			t.Errorf("want x-note and none of %q, got %v", private, reply.Header)
		}
	})
}

func TestCallerCannotChooseWhereAKeyGoes(t *testing.T) {
	t.Parallel()
	a, elsewhere := rig.StartMock(t, mock.Options{Key: "secret-a"}), rig.StartMock(t, mock.Options{})
	redirecting := rig.StartScripted(t, func(w http.ResponseWriter, _ rig.Request) {
		w.Header().Set("Location", elsewhere.URL+"/chat/completions")
		w.WriteHeader(http.StatusTemporaryRedirect)
	})
	g := rig.Start(t, rig.Options{Env: keysOf("a", "acme"), Config: fmt.Sprintf(`
backends: {a: {url: %q, api_key: {env: KEY_a}}, redirecting: {url: %q, api_key: {env: KEY_a}}}
models: {m: {targets: [{backend: a}]}, moved: {targets: [{backend: redirecting}]}}
tenants: {acme: {api_keys: [{env: KEY_acme}]}}`, a.URL, redirecting.URL)})
	forbid(t, elsewhere)

	pickedThenFallback(t, g, func(t *testing.T) {
		body := fmt.Sprintf(`{"model":"m","api_base":%[1]q,"base_url":%[1]q,"messages":[{"role":"user","content":"Hi"}]}`, elsewhere.URL)
		for _, name := range []string{"Host", "X-Forwarded-Host", "x-tradewind-cluster", "x-tradewind-backend", "x-envoy-original-dst-host"} {
			rig.Expect(t, g.Do(http.MethodPost, rig.ChatPath, body, as("acme", name, elsewhere.Address)...), http.StatusOK, "a")
			if host := lastSeen(t, a).Host; host != a.Address {
				t.Errorf("with a forged %s, the backend was called as %s", name, host)
			}
		}
		if reply := g.Chat("moved", as("acme")...); reply.Status < http.StatusInternalServerError || reply.Header.Get("Location") != "" {
			t.Errorf("a backend's redirect was relayed: %v", reply)
		}

		forbid(t, a)
		twice := `{"model":"m","messages":[],"model":"other"}`
		expectRefusal(t, g.Do(http.MethodPost, rig.ChatPath, twice, as("acme")...), http.StatusBadRequest, llm.CodeInvalidBody, "model")
		for _, path := range []string{rig.ChatPath + "/../../files", "/v1/files", rig.ChatPath + ";x", "/v1/%2e%2e/chat/completions"} {
			expectRefusal(t, g.Do(http.MethodPost, path, body, as("acme")...), http.StatusNotFound, llm.CodeUnknownPath)
		}
	})
}
