package e2e

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"tradewind/internal/llm"
	"tradewind/internal/mock"
	"tradewind/internal/rig"
)

// keysOf puts "secret-NAME" into the variable KEY_NAME, for each name.
func keysOf(names ...string) (env []string) {
	for _, name := range names {
		env = append(env, "KEY_"+name+"=secret-"+name)
	}
	return env
}

// as gives the headers of a tenant whose key came from keysOf, followed by more.
func as(tenant string, more ...string) []string {
	return append([]string{"Authorization", "Bearer secret-" + tenant}, more...)
}

// pickedThenFallback runs test on one gateway twice: as usual, and then with every extproc down.
func pickedThenFallback(t *testing.T, g *rig.Gateway, test func(t *testing.T)) {
	t.Helper()
	t.Run("picked", test)
	g.KillExtprocs()
	t.Run("fallback", test)
}

// expectRefusal wants one of the gateway's own errors, with each of causes in its message.
func expectRefusal(t *testing.T, reply rig.Reply, status int, code string, causes ...string) {
	t.Helper()
	lacks := func(cause string) bool { return !strings.Contains(reply.Field("error.message"), cause) }
	if reply.Status != status || reply.Field("error.code") != code || slices.ContainsFunc(causes, lacks) ||
		reply.Header.Get("Content-Type") != "application/json" {
		t.Errorf("want JSON with status %d, code %s and %q, got %v\n%v", status, code, causes, reply, reply.Header)
	}
}

func expectListed(t *testing.T, reply rig.Reply, models ...string) {
	t.Helper()
	rig.Expect(t, reply, http.StatusOK)
	var listed []string
	for _, id := range gjson.Get(reply.Body, "data.#.id").Array() {
		listed = append(listed, id.Str)
	}
	if !slices.Equal(listed, models) || reply.Header.Get("Content-Type") != "application/json" {
		t.Errorf("want JSON that lists %q, got %v", models, reply)
	}
}

func TestTenantsKeysAndModelLists(t *testing.T) {
	t.Parallel()
	a := rig.StartMock(t, mock.Options{})
	g := rig.Start(t, rig.Options{Env: keysOf("all", "some", "spare"), Config: fmt.Sprintf(`
backends: {a: {url: %q}}
models: {small: &a {targets: [{backend: a}]}, large: *a, oss-exact: *a, "oss-*": *a, "*": *a}
tenants:
  all: {api_keys: [{env: KEY_all}]}
  some: {api_keys: [{env: KEY_some}, {env: KEY_spare}], models: [small, "oss-*-mini", only-by-pattern]}`, a.URL)})

	pickedThenFallback(t, g, func(t *testing.T) {
		for _, headers := range [][]string{as("some"), as("spare"), {"x-api-key", "secret-some"}, {"api-key", "secret-some"}} {
			rig.Expect(t, g.Chat("small", headers...), http.StatusOK, "a")
		}
		for _, model := range []string{"oss-20b-mini", "only-by-pattern"} {
			rig.Expect(t, g.Chat(model, as("some")...), http.StatusOK, "a")
		}
		before := len(a.Seen())
		for _, headers := range [][]string{nil, as("stranger"), {"Authorization", "Bearer all"}, {"x-tradewind-tenant", "all"}} {
			expectRefusal(t, g.Chat("small", headers...), http.StatusUnauthorized, llm.CodeInvalidKey)
			expectRefusal(t, g.Do(http.MethodGet, llm.ModelsPath, "", headers...), http.StatusUnauthorized, llm.CodeInvalidKey)
		}
		for _, model := range []string{"large", "oss-exact", "oss-20b", "Small", "other-mini"} {
			expectRefusal(t, g.Chat(model, as("some", "x-tradewind-tenant", "all")...), http.StatusNotFound, llm.CodeUnknownModel)
		}
		if reached := len(a.Seen()) - before; reached > 0 {
			t.Errorf("%d refused requests reached the backend", reached)
		}
		expectListed(t, g.Do(http.MethodGet, llm.ModelsPath, "", as("all")...), "large", "oss-exact", "small")
		expectListed(t, g.Do(http.MethodGet, llm.ModelsPath, "", as("some")...), "only-by-pattern", "small")
	})
}

func TestWithoutTenantsOtherSitesAreRefused(t *testing.T) {
	t.Parallel()
	a := rig.StartMock(t, mock.Options{})
	g := rig.Start(t, rig.Options{Config: inOrder("", a)})
	for _, header := range [][]string{
		{"Origin", "https://site.example"}, {"Origin", "null"}, {"Origin", "http://localhost.site.example"},
		{"Origin", "http://localhost", "Origin", "https://site.example"},
		{"Host", "site.example:8080"}, {"Host", "127.0.0.1.site.example"}, {"Host", "site.example", "X-Forwarded-Host", "localhost"},
	} {
		expectRefusal(t, g.Chat("m", header...), http.StatusForbidden, llm.CodeForbidden, "without tenants")
	}
	if len(a.Seen()) > 0 {
		t.Fatalf("the backend saw %v", a.Seen())
	}
	for _, header := range [][]string{
		{"Origin", "http://localhost:3000"}, {"Origin", "http://[::1]:3000"}, {"Host", "LOCALHOST:1"}, {"Host", "[::1]:1"},
		{"x-tradewind-tenant", "anyone"},
	} {
		rig.Expect(t, g.Chat("m", header...), http.StatusOK, "a")
	}
}

func TestTenantHeaderCountsOnlyFromListedNetworks(t *testing.T) {
	t.Parallel()
	a := rig.StartMock(t, mock.Options{})
	config := func(header string) string {
		return fmt.Sprintf(`
gateway: {tenant_header: {name: %s, from: [127.0.0.2/32]}}
backends: {a: {url: %q}}
models: {open: &a {targets: [{backend: a}]}, private: *a}
tenants: {named: {models: [private]}, keyed: {api_keys: [{env: KEY_keyed}], models: [open]}}`, header, a.URL)
	}
	g := rig.Start(t, rig.Options{Env: keysOf("keyed"), Config: config("x-first")})
	listed := rig.NewClient(t, g.URL)
	listed.Transport().DialContext = (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}).DialContext

	for _, header := range []string{"x-customer", "x-tradewind-tenant"} {
		g.Reconfigure(config(header))
		rig.Expect(t, listed.Chat("private", header, "named"), http.StatusOK, "a")
		rig.Expect(t, listed.Chat("open", as("keyed")...), http.StatusOK, "a")
		expectRefusal(t, listed.Chat("open", header, "named"), http.StatusNotFound, llm.CodeUnknownModel)
		expectRefusal(t, listed.Chat("private", header, "nobody"), http.StatusUnauthorized, llm.CodeInvalidKey)
		expectRefusal(t, listed.Chat("private", header, "named", header, "keyed"), http.StatusUnauthorized, llm.CodeInvalidKey)

		expectRefusal(t, g.Chat("private", header, "named", "X-Forwarded-For", "127.0.0.2"), http.StatusUnauthorized, llm.CodeInvalidKey)
		withQuery := func(client rig.Client) rig.Reply {
			return client.Do(http.MethodPost, rig.ChatPath+"?key=mine", rig.ChatBody("private", false), header, "named")
		}
		rig.Expect(t, withQuery(listed), http.StatusOK, "a")
		expectRefusal(t, withQuery(g.Client), http.StatusUnauthorized, llm.CodeInvalidKey)
		expectRefusal(t, g.Chat("private", as("keyed", header, "named")...), http.StatusNotFound, llm.CodeUnknownModel)
		rig.Expect(t, g.Chat("open", as("keyed", header, "named")...), http.StatusOK, "a")
		for _, seen := range a.Seen() {
			if seen.Header.Get(header) != "" || seen.Target != rig.ChatPath {
				t.Errorf("the backend saw %s with %v", seen.Target, seen.Header)
			}
		}
	}
}
