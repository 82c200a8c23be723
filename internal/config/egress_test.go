package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestProxyOfEachBackend(t *testing.T) {
	t.Setenv("OWN_PROXY", " HTTPS://me:p%40ss@Own.Proxy/\n")
	config := mustParse(t, `
egress: {proxy: "proxy.corp:3128", no_proxy: [.CORP, "exact.example, 10.0.0.0/8", "port.example:8443"]}
backends:
  a: {url: "https://api.example/v1"}
  plain: {url: "http://api.example/v1"}
  other-port: {url: "https://port.example/v1"}
  suffix: {url: "https://vllm.corp/v1"}
  exact: {url: "https://exact.example/v1"}
  port: {url: "https://port.example:8443/v1"}
  network: {url: "http://10.1.2.3:8000/v1"}
  loopback: {url: "http://localhost:11434/v1"}
  replicas: {url: "http://vllm:8000/v1", discover: dns}
  opted-out: {url: "https://api.example/v1", egress: {proxy: none}}
  own: {url: "https://vllm.corp/v1", egress: {proxy: {env: OWN_PROXY}}}
`+oneModel)
	shared := &Proxy{Address: "proxy.corp:3128"}
	want := map[string]*Proxy{
		"a": shared, "plain": shared, "other-port": shared,
		"own": {Address: "own.proxy:443", TLS: true, Authorization: "Basic bWU6cEBzcw=="},
	}
	for name, backend := range config.Backends {
		t.Run(name, func(t *testing.T) { assertEqual(t, want[name], config.Egress.ProxyOf(backend)) })
	}
}

func TestOriginsAreSpeltAsBrowsersDo(t *testing.T) {
	config := mustParse(t, `gateway: {cors: ["HTTPS://App.Example:443/", "http://localhost:3000", "http://[::1]:80"]}`+"\n"+minimal)
	assertEqual(t, []string{"https://app.example", "http://localhost:3000", "http://[::1]"}, config.Gateway.CORS)
}

func TestEgressAndOriginMistakes(t *testing.T) {
	t.Setenv("BAD_PROXY", "http://me:hunter2/x@proxy")
	onBackend := func(fields string) string { return fmt.Sprintf("backends: {a: {url: 'http://a/v1', %s}}\n", fields) }
	for text, want := range map[string]string{
		oneBackend + "egress: {proxy: 'http://me:hunter2@proxy'}":     "egress.proxy: a password is not written",
		oneBackend + "egress: {proxy: {env: BAD_PROXY}}":              "percent-encoded",
		oneBackend + "egress: {proxy: 'socks5://proxy:1080'}":         "expected the proxy's URL",
		oneBackend + "egress: {proxy: true}":                          "expected the proxy's URL",
		oneBackend + "egress: {proxy: 'http://p/proxy.pac'}":          "has no path",
		oneBackend + "egress: {no_proxy: [.corp]}":                    "there is no proxy",
		oneBackend + "egress: {proxy: 'p:1', no_proxy: ['http://x']}": "egress.no_proxy[0]: expected a host",
		onBackend("egress: {no_proxy: [a]}"):                          "write proxy: none",
		onBackend("egress: {proxy: 'p:1'}, discover: dns"):            "remove proxy or discover",
		oneBackend + "gateway: {cors: ['*']}":                         "list each origin",
		oneBackend + "gateway: {cors: [app.example]}":                 "expected an origin",
		oneBackend + "gateway: {cors: ['https://app.example/chat']}":  "an origin has no path",
	} {
		_, err := Parse("t.yaml", []byte(oneModel+text))
		if got := problemsOf(t, err).Error(); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s gave %q, want %q in it and no password", text, got, want)
		}
	}
}
