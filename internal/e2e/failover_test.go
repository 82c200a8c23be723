package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

// paddedBody has what a re-encoding would change: unsorted keys, spacing, a 64-bit number and a nested "model".
func paddedBody(model string, size int) string {
	return fmt.Sprintf(`{ "z":1e0,"tools":[{"type":"x","function":{"model":"m","b":1,"a":"\u00e9\"model\":"}}],"seed":18446744073709551615,`+
		"\n"+` "model" : %q ,"messages":[{"role":"user","content":%q}]}`, model, strings.Repeat("x", size))
}

func TestFailoverGivesEachBackendOnlyItsOwn(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1 << 10, 1 << 20, 20 << 20} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			withAndWithoutExtprocs(t, func(t *testing.T, start func(rig.Options) *rig.Gateway) {
				a, c := rig.StartMock(t, mock.Options{Key: "key-a"}), rig.StartMock(t, mock.Options{Key: "key-c"})
				a.SetFault(mock.Fault{Kind: mock.FaultStatus, Status: http.StatusServiceUnavailable})
				g := start(rig.Options{
					Env: []string{"KEY_A=key-a", "KEY_B=key-b", "KEY_C=key-c", "CLIENT_KEY=key-client"},
					Config: fmt.Sprintf(`
backends:
  a: {url: "http://%s/openai/deployments/one", api_key: {env: KEY_A, header: api-key}}
  b: {url: "http://%s/b/v1", api_key: {env: KEY_B}, probe: {health: false}}
  c: {url: "http://%s/inference/v1", api_key: {env: KEY_C}}
models:
  m: {strategy: ordered, targets: [{backend: a, model: a/m}, {backend: b, model: b/m}, {backend: c, model: 'c/"m" 100%%'}]}
tenants: {acme: {api_keys: [{env: CLIENT_KEY}]}}`, a.Address, testbed.FreeAddr(t), strings.Replace(c.Address, "127.0.0.1", "localhost", 1)),
				})

				reply := g.Do(http.MethodPost, rig.ChatPath, paddedBody("m", size), "Authorization", "Bearer key-client")
				rig.Expect(t, reply, http.StatusOK, "c")
				if reply.Attempts() != 3 || reply.Header.Get("x-tradewind-model") != "m" || reply.Header.Get("x-request-id") == "" {
					t.Errorf("headers: %v", reply.Header)
				}
				expectOwn(t, a, a.Address, "/openai/deployments/one/chat/completions", "Api-Key: key-a", paddedBody("a/m", size))
				expectOwn(t, c, strings.Replace(c.Address, "127.0.0.1", "localhost", 1), "/inference/v1/chat/completions",
					"Authorization: Bearer key-c", paddedBody(`c/"m" 100%`, size))
			})
		})
	}
}

func expectOwn(t *testing.T, backend *rig.Backend, host, path, key, body string) {
	t.Helper()
	if len(backend.Seen()) != 1 {
		t.Fatalf("%s saw %d requests, want 1", host, len(backend.Seen()))
	}
	seen := backend.Seen()[0]
	var headers strings.Builder
	if err := seen.Header.Write(&headers); err != nil {
		t.Fatal(err)
	}
	others := strings.ToLower(strings.Replace(headers.String(), key, "", 1))
	if !strings.Contains(headers.String(), key) || strings.Contains(others, "key-") || strings.Contains(others, "x-tradewind") || strings.Contains(others, "x-envoy") {
		t.Errorf("want %q and no other key or private header, got:\n%s", key, &headers)
	}
	if seen.Host != host || seen.Target != path {
		t.Errorf("saw %s%s, want %s%s", seen.Host, seen.Target, host, path)
	}
	if seen.Body != body {
		t.Errorf("%s got another body: %.300s", host, seen.Body)
	}
}
