package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"tradewind/internal/llm"
	"tradewind/internal/mock"
	"tradewind/internal/rig"
)

// Two backends with different names share one address.
func TestTLSNameFollowsTheAttempt(t *testing.T) {
	t.Parallel()
	authority, private, front := rig.NewAuthority(t), rig.NewAuthority(t), rig.StartTLSFront(t)
	a, b := rig.StartMock(t, mock.Options{Key: "secret-a"}), rig.StartMock(t, mock.Options{Key: "secret-b"})
	impostor := rig.StartMock(t, mock.Options{})
	a.SetFault(mock.Fault{Kind: mock.FaultStatus})
	forbid(t, impostor)
	g := rig.Start(t, rig.Options{
		Env: keysOf("a", "b"), Files: map[string]string{"ca.pem": authority.PEM, "private.pem": private.PEM},
		Config: fmt.Sprintf(`
egress: {ca_file: ca.pem}
backends:
  a: {url: "https://a.localhost:%[1]s/v1", api_key: {env: KEY_a}, probe: {health: false}}
  b: {url: "https://b.localhost:%[1]s/v1", api_key: {env: KEY_b}, probe: {health: false}}
  pinned: {url: "https://127.0.0.1:%[1]s/v1", api_key: {env: KEY_b}, probe: {health: false}, egress: {ca_file: private.pem}}
models:
  sound: &ab {strategy: ordered, targets: [{backend: a}, {backend: b}]}
  wrong-name: *ab
  wrong-authority: *ab
  pinned: {targets: [{backend: pinned}]}
  pinned-elsewhere: {targets: [{backend: pinned}]}`, front.Port),
	})

	pickedThenFallback(t, g, func(t *testing.T) {
		serve := func(name string, pair rig.KeyPair, backend *rig.Backend) {
			front.Serve(name, pair, backend)
			rig.Eventually(t, "Envoy must shake hands anew", func() bool {
				return g.Envoy.Stat(`^cluster\.tradewind_(a|b|pinned)_.*\.upstream_cx_active$`) == 0
			})
		}
		serve("a.localhost", authority.Issue("a.localhost"), a)
		serve("b.localhost", authority.Issue("b.localhost"), b)
		before := len(a.Seen())
		rig.Expect(t, g.Stream("sound"), http.StatusOK, "b")
		if len(a.Seen()) != before+1 || lastSeen(t, a).Host != "a.localhost:"+front.Port || lastSeen(t, b).Host != "b.localhost:"+front.Port {
			t.Errorf("a saw %v and b saw %v", a.Seen()[before:], lastSeen(t, b))
		}

		for model, pair := range map[string]rig.KeyPair{"wrong-name": authority.Issue("b.localhost"), "wrong-authority": private.Issue("a.localhost")} {
			serve("a.localhost", pair, impostor)
			failures := g.Envoy.Stat(`ssl\.fail_verify`)
			rig.Expect(t, g.Chat(model), http.StatusOK, "b")
			if g.Envoy.Stat(`ssl\.fail_verify`) == failures {
				t.Errorf("%s: no certificate was turned down", model)
			}
		}

		// A backend's own ca_file replaces every other authority.
		serve("", private.Issue("127.0.0.1"), b)
		rig.Expect(t, g.Chat("pinned"), http.StatusOK, "pinned")
		serve("", authority.Issue("127.0.0.1"), impostor)
		expectRefusal(t, g.Chat("pinned-elsewhere"), http.StatusServiceUnavailable, llm.CodeBackendFailed, "pinned", "could not be reached")
	})
}

func TestGatewayCertificateRotatesDuringAStream(t *testing.T) {
	t.Parallel()
	old, renewed, a := rig.NewAuthority(t), rig.NewAuthority(t), startPausing(t)
	pair := old.Issue("127.0.0.1")
	g := rig.Start(t, rig.Options{
		Files:  map[string]string{"cert.pem": pair.Cert, "key.pem": pair.Key},
		Config: inOrder("", a.Backend) + "gateway: {tls: {cert_file: cert.pem, key_file: key.pem}}",
	})
	if reply := g.Chat("m"); reply.Status != http.StatusBadRequest {
		t.Errorf("plain HTTP was served: %v", reply)
	}
	finish := a.openStream(t, old.Client(t, "https://"+g.Address))

	// Between the two writes the key does not fit the certificate.
	pair = renewed.Issue("127.0.0.1")
	g.WriteFile("cert.pem", pair.Cert)
	awaitConfigError(t, g, "key_file")
	rig.Expect(t, old.Client(t, "https://"+g.Address).Chat("m"), http.StatusOK, "a")
	g.WriteFile("key.pem", pair.Key)

	client := renewed.Client(t, "https://"+g.Address)
	rig.Eventually(t, "the new certificate is served", func() bool { return client.Chat("m").Status == http.StatusOK })
	finish()
	expectListenersUntouched(t, g.Envoy)
}
