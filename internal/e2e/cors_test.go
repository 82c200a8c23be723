package e2e

import (
	"net/http"
	"strings"
	"testing"

	"tradewind/internal/llm"
	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/wire"
)

func TestPagesOfListedOriginsMayCall(t *testing.T) {
	t.Parallel()
	const listed, other = "https://app.example", "https://app.example.net"
	const cors, tenants = "gateway: {cors: [" + listed + "], max_body: 1KiB}\n", "tenants: {acme: {api_keys: [{env: KEY_acme}]}}\n"
	backends := inOrder("", rig.StartMock(t, mock.Options{}))
	g := rig.Start(t, rig.Options{Env: keysOf("acme"), Config: backends + tenants})
	preflight := func(origin string) rig.Reply {
		return g.Do(http.MethodOptions, rig.ChatPath+"?beta=true", "", "Origin", origin,
			"Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "authorization,x-stainless-os")
	}
	expect := func(reply rig.Reply, status int, origin string) {
		t.Helper()
		if reply.Status != status || reply.Header.Get("Access-Control-Allow-Origin") != origin {
			t.Errorf("want status %d for the origin %q, got %v\n%v", status, origin, reply, reply.Header)
		}
	}
	expect(preflight(listed), http.StatusUnauthorized, "")
	expect(g.Chat("m", as("acme", "Origin", listed)...), http.StatusOK, "")

	g.Reconfigure(backends + tenants + cors)
	expect(preflight(listed), http.StatusOK, listed)
	// To a browser, "*" would not cover authorization.
	if allowed := preflight(listed).Header.Get("Access-Control-Allow-Headers"); allowed != "authorization,x-stainless-os" {
		t.Errorf("the preflight allows the headers %q", allowed)
	}
	expect(preflight(other), http.StatusUnauthorized, "")
	expect(g.Chat("m", as("acme", "Origin", other)...), http.StatusOK, "")
	for status, reply := range map[int]rig.Reply{
		http.StatusOK:                    g.Stream("m", as("acme", "Origin", listed)...),
		http.StatusUnauthorized:          g.Chat("m", "Origin", listed),
		http.StatusNotFound:              g.Chat("unknown", as("acme", "Origin", listed)...),
		http.StatusRequestEntityTooLarge: g.Chat(strings.Repeat("m", 2000), as("acme", "Origin", listed)...),
	} {
		expect(reply, status, listed)
		if !strings.Contains(reply.Header.Get("Access-Control-Expose-Headers"), wire.BackendHeader) || reply.Header.Get("Vary") != "origin" {
			t.Errorf("status %d came with %v", status, reply.Header)
		}
	}

	g.Reconfigure(backends + cors)
	expect(preflight(listed), http.StatusOK, listed)
	expect(g.Chat("m", "Origin", listed), http.StatusOK, listed)
	expect(g.Chat("m"), http.StatusOK, "")
	expect(preflight(other), http.StatusForbidden, "")
	expectRefusal(t, g.Chat("m", "Origin", other), http.StatusForbidden, llm.CodeForbidden)
	expectListenersUntouched(t, g.Envoy)
}
