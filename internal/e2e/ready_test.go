package e2e

import (
	"net/http"
	"testing"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
	"tradewind/internal/wire"
)

func tellEnvoy(t *testing.T, e *rig.Envoy, path string) {
	t.Helper()
	rig.Expect(t, rig.NewClient(t, "http://"+e.Admin).Do(http.MethodPost, path, ""), http.StatusOK)
}

func TestReadyWhileEnvoyCanServe(t *testing.T) {
	t.Parallel()
	redis := testbed.StartRedis(t)
	g := rig.Start(t, rig.Options{
		Redis: redis, Env: []string{"KEY=acme-key-0123456789"},
		Config: inOrder("", rig.StartMock(t, mock.Options{})) + "tenants: {acme: {api_keys: [{env: KEY}]}}",
	})
	ready := func() rig.Reply { return g.Do(http.MethodGet, wire.ReadyPath, "", "host", "llm.example.com") }
	rig.Expect(t, ready(), http.StatusOK)
	rig.Expect(t, g.Do(http.MethodHead, wire.ReadyPath, ""), http.StatusOK)
	rig.Expect(t, g.Do(http.MethodPost, wire.ReadyPath, rig.ChatBody("m", false)), http.StatusUnauthorized)

	redis.Stop()
	g.KillExtprocs()
	g.XDS.Kill()
	rig.Expect(t, ready(), http.StatusOK)
	rig.Expect(t, g.Chat("m", "x-api-key", "acme-key-0123456789"), http.StatusOK)

	tellEnvoy(t, g.Envoy, "/healthcheck/fail")
	rig.Expect(t, ready(), http.StatusServiceUnavailable)
	rig.Expect(t, g.Chat("m", "x-api-key", "acme-key-0123456789"), http.StatusOK)
}

func TestReadyIsAllThatATLSGatewayServesInTheClear(t *testing.T) {
	t.Parallel()
	authority, backend := rig.NewAuthority(t), rig.StartMock(t, mock.Options{})
	pair := authority.Issue("127.0.0.1")
	g := rig.Start(t, rig.Options{
		Files:  map[string]string{"cert.pem": pair.Cert, "key.pem": pair.Key},
		Config: inOrder("", backend) + "gateway: {tls: {cert_file: cert.pem, key_file: key.pem}}",
	})
	clients := []rig.Client{g.Client, authority.Client(t, "https://"+g.Address)}
	for _, client := range clients {
		rig.Expect(t, client.Do(http.MethodGet, wire.ReadyPath, "", "host", "llm.example.com"), http.StatusOK)
	}
	rig.Expect(t, g.Chat("m"), http.StatusBadRequest)
	if len(backend.Seen()) > 0 {
		t.Error("a plain request reached the backend")
	}
	tellEnvoy(t, g.Envoy, "/healthcheck/fail")
	for _, client := range clients {
		rig.Expect(t, client.Do(http.MethodGet, wire.ReadyPath, ""), http.StatusServiceUnavailable)
	}
}
