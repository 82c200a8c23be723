package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"tradewind/internal/llm"
	"tradewind/internal/mock"
	"tradewind/internal/rig"
)

// tunnelsTo counts a proxy's tunnels to a host, which Envoy opened or else Go did.
func tunnelsTo(proxy *rig.Proxy, host string, byEnvoy bool) (count int) {
	for _, request := range proxy.Seen() {
		if strings.HasPrefix(request.Host, host+":") && byEnvoy == (request.Header.Get("User-Agent") == "") {
			count++
		}
	}
	return count
}

// No name under .invalid resolves, so only a proxy can reach these backends.
func TestEverythingLeavesByTheProxy(t *testing.T) {
	t.Parallel()
	authority, front := rig.NewAuthority(t), rig.StartTLSFront(t)
	pair := authority.Issue("localhost")
	shared, own := rig.StartProxy(t, rig.ProxyOptions{Password: "p@ss:1"}), rig.StartProxy(t, rig.ProxyOptions{Certificate: &pair})
	a, b := startPausing(t), rig.StartMock(t, mock.Options{})
	front.Serve("a.invalid", authority.Issue("a.invalid"), a.Backend)
	front.Serve("misnamed.invalid", authority.Issue("a.invalid"), b)
	prices := rig.StartHandler(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "a: {m: {input: 1, output: 2}}") }))
	configWith := func(proxy string) string {
		return fmt.Sprintf(`
egress: {proxy: %s, no_proxy: [.localhost], ca_file: ca.pem}
prices: {url: "http://prices.invalid:%s/list"}
backends:
  a: {url: "https://a.invalid:%s/v1", api_key: {env: KEY_a}}
  misnamed: {url: "https://misnamed.invalid:%[3]s/v1", probe: {health: false}}
  plain: {url: "http://plain.invalid:%s/v1", egress: {proxy: %q}}
  refused: {url: "http://refused.invalid:%[4]s/v1", egress: {proxy: {env: NO_PASSWORD}}, probe: {health: false}}
  near: {url: "http://near.localhost:%[4]s/v1"}
models:
  m: {targets: [{backend: a}]}
  misnamed: {targets: [{backend: misnamed}]}
  plain: {targets: [{backend: plain}]}
  near: {strategy: ordered, targets: [{backend: refused}, {backend: near}]}`, proxy, portOf(prices.Address), front.Port, portOf(b.Address), own.URL)
	}
	g := rig.Start(t, rig.Options{
		Env:   append(keysOf("a"), "SHARED="+shared.URL, "NO_PASSWORD=localhost:"+shared.URL[strings.LastIndex(shared.URL, ":")+1:]),
		Files: map[string]string{"ca.pem": authority.PEM}, Config: configWith("{env: SHARED}"),
	})
	rig.Eventually(t, "the probes and the price list go through the proxies", func() bool {
		return tunnelsTo(shared, "a.invalid", false) > 0 && tunnelsTo(shared, "prices.invalid", false) > 0 && tunnelsTo(own, "plain.invalid", false) > 0
	})

	pickedThenFallback(t, g, func(t *testing.T) {
		rig.Expect(t, g.Chat("m"), http.StatusOK, "a")
		if seen := lastSeen(t, a.Backend); seen.Host != "a.invalid:"+front.Port || seen.Header.Get("Authorization") != "Bearer secret-a" ||
			seen.Header.Get("Proxy-Authorization") != "" {
			t.Errorf("the backend saw %v", seen)
		}
		rig.Expect(t, g.Stream("plain"), http.StatusOK, "plain")
		rig.Expect(t, g.Chat("near"), http.StatusOK, "near")
		expectRefusal(t, g.Chat("misnamed"), http.StatusServiceUnavailable, llm.CodeBackendFailed, "misnamed", "could not be reached")
	})
	if tunnelsTo(shared, "a.invalid", true) == 0 || tunnelsTo(own, "plain.invalid", true) == 0 {
		t.Errorf("the proxies saw %v and %v", shared.Seen(), own.Seen())
	}
	for _, request := range slices.Concat(shared.Seen(), own.Seen()) {
		request.Header.Del("Proxy-Authorization")
		request.Header.Del("User-Agent")
		if len(request.Header) > 0 || strings.HasPrefix(request.Host, "near") {
			t.Errorf("a proxy saw %v", request)
		}
	}

	finish := a.openStream(t, g.Client)
	g.Reconfigure(configWith(own.URL))
	rig.Eventually(t, "the new proxy is used", func() bool { return g.Chat("m").Status == http.StatusOK && tunnelsTo(own, "a.invalid", true) > 0 })
	finish()
	expectListenersUntouched(t, g.Envoy)
}

// A tunnel that outlived its client would leave the backend writing a paid answer.
func TestTunnelsEndWithEitherSide(t *testing.T) {
	t.Parallel()
	authority, front, proxy := rig.NewAuthority(t), rig.StartTLSFront(t), rig.StartProxy(t, rig.ProxyOptions{})
	a := rig.StartMock(t, mock.Options{})
	front.Serve("a.invalid", authority.Issue("a.invalid"), a)
	g := rig.Start(t, rig.Options{Files: map[string]string{"ca.pem": authority.PEM}, Config: fmt.Sprintf(`
egress: {proxy: %q, ca_file: ca.pem}
backends: {tls: {url: "https://a.invalid:%s/v1"}, plain: {url: "http://a.invalid:%s/v1"}}
models: {tls: {targets: [{backend: tls}]}, plain: {targets: [{backend: plain}]}}`, proxy.URL, front.Port, portOf(a.Address))})

	for _, model := range []string{"tls", "plain"} {
		a.SetFault(mock.Fault{})
		large := strings.Replace(rig.ChatBody(model, false), "Hi", strings.Repeat("word ", 1<<20), 1)
		rig.Expect(t, g.Do(http.MethodPost, rig.ChatPath, large), http.StatusOK)

		a.SetFault(mock.Fault{Kind: mock.FaultStall, After: 1})
		response, err := g.Open(http.MethodPost, rig.ChatPath, rig.ChatBody(model, true))
		if err != nil || response.StatusCode != http.StatusOK || a.Stats().Running != 1 {
			t.Fatalf("%s: the stream did not start: %v, %v", model, response, err)
		}
		_ = response.Body.Close()
		rig.Eventually(t, model+": the backend sees the client leave", func() bool { return a.Stats().Running == 0 })

		a.SetFault(mock.Fault{Kind: mock.FaultCut, After: 1})
		if reply := g.Stream(model); reply.Err == nil && !strings.Contains(reply.Body, `"error"`) {
			t.Errorf("%s: a cut stream passed for a whole one: %v", model, reply)
		}
	}
	rig.Eventually(t, "no tunnel is left", func() bool {
		return g.Envoy.Stat(`^cluster\.tradewind_(connect|proxy)\.upstream_cx_active$`) == 0
	})
}
