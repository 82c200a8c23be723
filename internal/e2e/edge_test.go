package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tradewind/internal/llm"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
	"tradewind/internal/wire"
)

// ownEdge is a user's Envoy. It takes the admin port, its own port, a folder of certificates and its site's port.
const ownEdge = `admin: {address: {socket_address: {address: 127.0.0.1, port_value: %[1]s}}}
static_resources:
  clusters:
  - name: site
    load_assignment: {cluster_name: site, endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: %[4]s}}}}]}]}
  listeners:
  - address: {socket_address: {address: 127.0.0.1, port_value: %[2]s}}
    filter_chains:
    - transport_socket:
        name: tls
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext
          common_tls_context:
            alpn_protocols: [h2, http/1.1]
            tls_certificates: [{certificate_chain: {filename: %[3]s/cert.pem}, private_key: {filename: %[3]s/key.pem}}]
      filters:
      - name: http
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: edge
          use_remote_address: true
          http_filters: [{name: router, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}}]
          route_config:
            virtual_hosts:
            - name: site
              domains: ["*"]
              routes:
              - {match: {path: /old}, redirect: {path_redirect: /new}}
              - {match: {prefix: /}, route: {cluster: site}}
`

// withDropIn puts each part of the printed lines where its comment says.
func withDropIn(t *testing.T, edge, dropIn string) string {
	t.Helper()
	parts := regexp.MustCompile(`(?m)^#.*\n`).Split(dropIn, -1)
	if len(parts) != 4 {
		t.Fatalf("want three commented parts, got:\n%s", dropIn)
	}
	routes := regexp.MustCompile(`(?m)^  `).ReplaceAllString(parts[3], strings.Repeat(" ", 14))
	return parts[1] + strings.NewReplacer("  clusters:\n", "  clusters:\n"+parts[2], " routes:\n", " routes:\n"+routes).Replace(edge)
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

func TestEdgeDocShowsThePrintedLines(t *testing.T) {
	t.Parallel()
	doc, err := os.ReadFile("../../docs/edge.md")
	if err != nil {
		t.Fatal(err)
	}
	if lines := printed(t, nil, "envoy-config", "--edge"); !strings.Contains(string(doc), "```yaml\n"+lines+"```") {
		t.Errorf("docs/edge.md should show:\n%s", lines)
	}
}

func TestOwnEnvoyGainsTheGateway(t *testing.T) {
	t.Parallel()
	authority, a := rig.NewAuthority(t), startPausing(t)
	site := rig.StartScripted(t, func(w http.ResponseWriter, r rig.Request) {
		fmt.Fprint(w, r.Target, r.Header.Get("Authorization"), r.Header.Get("Cookie"), r.Body)
	})
	pair, env := authority.Issue("127.0.0.1"), append(keysOf("a", "acme"), wire.TokenVariable+"=secret-token")
	backends := fmt.Sprintf("backends: {a: {url: %q, api_key: {env: KEY_a}}}\nmodels: {m: {targets: [{backend: a}]}}\n", a.URL)
	tenants := "tenants: {acme: {api_keys: [{env: KEY_acme}]}}\n"
	g := rig.StartWithoutEnvoy(t, rig.Options{Config: backends + tenants, Env: env, Files: map[string]string{"cert.pem": pair.Cert, "key.pem": pair.Key}})

	dropIn := printed(t, env, "envoy-config", "--edge", "--xds", g.XDSAddress)
	for _, lines := range []string{dropIn, printed(t, env, "envoy-config", "--edge", "--xds", "localhost:18000", "--region", "eu")} {
		if count := strings.Count(lines, "\n"); count > 30 {
			t.Errorf("the edge gains %d lines:\n%s", count, lines)
		}
	}
	if both := dropIn + printed(t, env, "envoy-config"); strings.Contains(both, "secret-") {
		t.Errorf("a key is printed in:\n%s", both)
	}

	admin, address := testbed.FreeAddr(t), testbed.FreeAddr(t)
	edge := fmt.Sprintf(ownEdge, portOf(admin), portOf(address), g.Folder, portOf(site.Address))
	client := authority.Client(t, "https://"+address)
	oldRoutes := func() (replies []string) {
		for _, path := range []string{"/old", "/shop?q=1", "/v1/orders", "/v1/models-of-cars"} {
			reply := client.Do(http.MethodPost, path, "body", "Authorization", "Basic mine", "Cookie", "c=1")
			replies = append(replies, fmt.Sprintln(reply.Status, reply.Err, reply.Header.Get("Location"), len(reply.Header), reply.Body))
		}
		return replies
	}
	g.Envoy = rig.StartEnvoy(t, edge, admin, rig.EnvoyOptions{})
	g.Envoy.AwaitReady()
	before := oldRoutes()
	client.Transport().CloseIdleConnections()
	g.Envoy.Stop()
	expectOldRoutes := func(when string) {
		t.Helper()
		if now := oldRoutes(); !slices.Equal(now, before) || !strings.HasPrefix(now[1], "200") {
			t.Errorf("%s, the old routes answer %q; they answered %q", when, now, before)
		}
	}

	g.XDS.Kill()
	g.Envoy = rig.StartEnvoy(t, withDropIn(t, edge, dropIn), admin, rig.EnvoyOptions{Env: env})
	g.Envoy.AwaitReady()
	expectOldRoutes("while xds is down")
	rig.Expect(t, client.Chat("m", as("acme")...), http.StatusServiceUnavailable)

	g.XDS.Start()
	g.Envoy.AwaitExtprocs(1)
	rig.Eventually(t, "the gateway answers", func() bool { return client.Chat("m", as("acme")...).Status == http.StatusOK })
	finish := a.openStream(t, client, as("acme")...)
	expectOldRoutes("beside the gateway")
	if seen := lastSeen(t, a.Backend); seen.Header.Get("Authorization") != "Bearer secret-a" || seen.Header.Get("X-Forwarded-For") != "" {
		t.Errorf("the backend saw %v", seen.Header)
	}
	expectListed(t, client.Do(http.MethodGet, llm.ModelsPath+"?limit=1", "", as("acme")...), "m")
	expectRefusal(t, client.Chat("m", "x-customer", "acme"), http.StatusUnauthorized, llm.CodeInvalidKey)
	if reply := g.Chat("m", as("acme")...); reply.Err == nil {
		t.Errorf("the edge also listens on gateway.listen: %v", reply)
	}

	g.Reconfigure(backends + tenants + "gateway: {tenant_header: x-customer}")
	rig.Expect(t, client.Chat("m", "x-customer", "acme"), http.StatusOK, "a")
	expectRefusal(t, client.Chat("m", "x-customer", "acme", "x-customer", "other"), http.StatusUnauthorized, llm.CodeInvalidKey)
	g.Reconfigure(backends)
	expectRefusal(t, client.Chat("m", "Host", "localhost"), http.StatusForbidden, llm.CodeForbidden, "needs tenants")
	finish()
	expectListenersUntouched(t, g.Envoy)
}
