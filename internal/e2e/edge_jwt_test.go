package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tradewind/internal/llm"
	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
	"tradewind/internal/wire"
)

const issuersKey = "the key that the issuer signs with"

// edgeFiles returns a folder that stands in for the /etc/envoy of examples/edge/envoy.yaml.
func edgeFiles(t *testing.T, authority *rig.Authority) string {
	folder, pair := t.TempDir(), authority.Issue("127.0.0.1")
	keys := fmt.Sprintf(`{"keys":[{"kty":"oct","alg":"HS256","k":%q}]}`, base64.RawURLEncoding.EncodeToString([]byte(issuersKey)))
	for name, content := range map[string]string{"cert.pem": pair.Cert, "key.pem": pair.Key, "jwks.json": keys} {
		rig.WriteFile(t, filepath.Join(folder, name), content)
	}
	return folder
}

// withToken gives the headers of a caller with a JWT, followed by more.
func withToken(key, claims string, more ...string) []string {
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode([]byte(`{"alg":"HS256"}`)) + "." + encode([]byte(`{"iss":"https://login.example.com","aud":"llm",`+claims+`}`))
	signature := hmac.New(sha256.New, []byte(key))
	signature.Write([]byte(signed))
	return append([]string{"Authorization", "Bearer " + signed + "." + encode(signature.Sum(nil))}, more...)
}

// The edge is examples/edge/envoy.yaml. Under another control plane it has no link to xds, and calls a second Envoy.
func TestFromAJWTEdgeThroughAProxyToAPrivateCA(t *testing.T) {
	t.Parallel()
	for name, secondEnvoy := range map[string]bool{"in the edge": false, "behind the edge": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			public, private, front := rig.NewAuthority(t), rig.NewAuthority(t), rig.StartTLSFront(t)
			proxy, a := rig.StartProxy(t, rig.ProxyOptions{Password: "secret-proxy"}), rig.StartMock(t, mock.Options{Key: "secret-a"})
			front.Serve("llm.invalid", private.Issue("llm.invalid"), a)
			g := rig.StartWithoutEnvoy(t, rig.Options{
				Env: append(keysOf("a"), "PROXY="+proxy.URL), Files: map[string]string{"ca.pem": private.PEM}, Config: fmt.Sprintf(`
gateway: {tenant_header: {name: x-tradewind-tenant, from: [127.0.0.1]}}
egress: {proxy: {env: PROXY}, ca_file: ca.pem}
backends: {a: {url: "https://llm.invalid:%s/v1", api_key: {env: KEY_a}}}
models: {small: &a {targets: [{backend: a}]}, large: *a}
tenants: {acme: {models: [small]}, globex: {models: [large]}}`, front.Port),
			})
			admin, address := testbed.FreeAddr(t), testbed.FreeAddr(t)
			bootstrap := fmt.Sprintf("admin: {address: {socket_address: {address: 127.0.0.1, port_value: %s}}}\n", portOf(admin)) + strings.NewReplacer(
				"/etc/envoy", edgeFiles(t, public), "0.0.0.0, port_value: 8443", "127.0.0.1, port_value: "+portOf(address), "18000", portOf(g.XDSAddress),
			).Replace(readExample(t, "edge/envoy.yaml"))
			if secondEnvoy {
				g.Envoy = g.StartEnvoy()
				bootstrap = strings.NewReplacer(
					"envoy_internal_address: {server_listener_name: tradewind_front}", "socket_address: {address: 127.0.0.1, port_value: "+portOf(g.Address)+"}",
					// Istio lets a request without a token pass.
					"{provider_name: login}", "{requires_any: {requirements: [{provider_name: login}, {allow_missing: {}}]}}",
				).Replace(regexp.MustCompile(`dynamic_resources:\n( .*\n)+`).ReplaceAllString(bootstrap, ""))
			}
			edge, client := rig.StartEnvoy(t, bootstrap, admin, rig.EnvoyOptions{}), public.Client(t, "https://"+address)
			edge.AwaitReady()
			if !secondEnvoy {
				edge.AwaitExtprocs(1)
			}

			const acme = `"org":"acme"`
			rig.Eventually(t, "the gateway answers", func() bool { return client.Chat("small", withToken(issuersKey, acme)...).Status == http.StatusOK })
			rig.Expect(t, client.Stream("large", withToken(issuersKey, `"org":"globex"`)...), http.StatusOK, "a")
			if seen := lastSeen(t, a); seen.Header.Get("Authorization") != "Bearer secret-a" || seen.Header.Get(wire.TenantHeader) != "" ||
				tunnelsTo(proxy, "llm.invalid", true) == 0 {
				t.Errorf("the backend saw %v, and the proxy %v", seen.Header, proxy.Seen())
			}

			forbid(t, a)
			forged := []string{wire.TenantHeader, "globex"}
			expectListed(t, client.Do(http.MethodGet, llm.ModelsPath, "", withToken(issuersKey, acme, forged...)...), "small")
			for what, headers := range map[string][]string{
				"no token":          forged,
				"no claim":          withToken(issuersKey, `"sub":"me"`, forged...),
				"an empty claim":    withToken(issuersKey, `"org":""`, forged...),
				"another's key":     withToken("another key", `"org":"globex"`, forged...),
				"an expired token":  withToken(issuersKey, `"org":"globex","exp":1`, forged...),
				"an unknown tenant": withToken(issuersKey, `"org":"initech"`, forged...),
			} {
				if reply := client.Chat("large", headers...); reply.Status != http.StatusUnauthorized {
					t.Errorf("with %s: %v", what, reply)
				}
			}
		})
	}
}
