//go:build compose

package e2e

import (
	"crypto/rand"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

// composeStack is docker-compose.yaml, running under a name and on ports that leave a developer's own copy alone.
type composeStack struct {
	gateway, admin, prometheus rig.Client

	t   *testing.T
	env []string
}

func startComposeStack(t *testing.T) *composeStack {
	t.Helper()
	s := &composeStack{t: t, env: []string{
		"COMPOSE_PROJECT_NAME=tradewind-test-" + strings.ToLower(rand.Text()[:8]),
		// Empty values select the defaults, whatever .env holds.
		"TRADEWIND_TOKEN=", "TRADEWIND_ADMIN_TOKEN=", "TRADEWIND_TENANT_KEY=",
	}}
	publish := func(variable string) rig.Client {
		address := testbed.FreeAddr(t)
		_, port, _ := net.SplitHostPort(address)
		s.env = append(s.env, variable+"="+port)
		client := rig.NewClient(t, "http://"+address)
		client.HTTP.Timeout = rig.Patience
		return client
	}
	s.gateway, s.admin, s.prometheus = publish("TRADEWIND_PORT"), publish("TRADEWIND_ADMIN_PORT"), publish("TRADEWIND_PROMETHEUS_PORT")

	s.compose("ps") // Without an engine, this fails once, where the cleanups would fail too.
	t.Cleanup(func() { s.compose("down", "--volumes") })
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.compose("logs", "--tail", "30"))
		}
	})
	s.compose("up", "--wait")
	return s
}

func (s *composeStack) compose(args ...string) string {
	s.t.Helper()
	command := exec.Command("docker", append([]string{"compose", "--file", composeFile}, args...)...)
	command.Env = append(os.Environ(), s.env...)
	output, err := command.CombinedOutput()
	if err != nil {
		s.t.Fatalf("docker compose %s: %v\n%s\nWithout an engine or a registry, try: make test-compose STAND_INS=1", strings.Join(args, " "), err, output)
	}
	return string(output)
}

func (s *composeStack) stream(headers ...string) rig.Reply {
	return s.gateway.Stream("demo", append(headers, "Authorization", "Bearer local-only-key")...)
}

// expectStreams sends several at once, so that every cloud and extproc is likely to be tried.
func (s *composeStack) expectStreams(clouds ...string) {
	s.t.Helper()
	replies := make([]rig.Reply, 20)
	var requests sync.WaitGroup
	for i := range replies {
		requests.Go(func() { replies[i] = s.stream() })
	}
	requests.Wait()
	for _, reply := range replies {
		rig.Expect(s.t, reply, http.StatusOK, clouds...)
		if !strings.HasSuffix(reply.Body, "data: [DONE]\n\n") {
			s.t.Fatalf("the stream is unfinished:\n%s", reply.Body)
		}
	}
}

// awaitQuery waits until a PromQL filter lets something through.
func (s *composeStack) awaitQuery(query string) {
	s.t.Helper()
	rig.Eventually(s.t, "Prometheus finds "+query, func() bool {
		return gjson.Get(rig.Fetch(s.prometheus.URL+"/api/v1/query?query="+url.QueryEscape(query)), "data.result.0").Exists()
	})
}

// awaitPlaced waits until a pool serves the placed deployment to a scope.
func (s *composeStack) awaitPlaced(scope, pool string) {
	s.t.Helper()
	rig.Eventually(s.t, pool+" serves the deployment", func() bool {
		reply := s.gateway.Stream("placed", "Authorization", "Bearer local-only-key", "x-tradewind-scope", scope)
		return reply.Status == http.StatusOK && reply.Backend() == "oss@"+pool
	})
}

func TestComposeStackServesThroughFailures(t *testing.T) {
	s := startComposeStack(t)
	s.expectStreams("aurora", "borealis", "cirrus")
	rig.Expect(t, s.stream("x-tradewind-scope", "europe"), http.StatusOK, "borealis")
	rig.Expect(t, s.gateway.Stream("demo"), http.StatusUnauthorized)
	rig.Expect(t, s.admin.Do(http.MethodGet, "/v1/status", ""), http.StatusUnauthorized)
	rig.Expect(t, s.admin.Do(http.MethodGet, "/v1/status", "", "Authorization", "Bearer local-only-admin-token"), http.StatusOK)
	s.awaitQuery(`sum(tradewind_state_shared) == 2`)
	s.awaitQuery(`sum(tradewind_probe_backend_up{backend!~"oss@.*"}) == 3`)
	s.awaitQuery(`sum(tradewind_attempts_total{outcome="success"}) == 21`)
	// Envoy's fallback would give the same answers if it couldn't reach the extprocs.
	s.awaitQuery(`sum(tradewind_fallback_attempts_total) == 0`)

	s.compose("stop", "aurora", "extproc-1")
	s.expectStreams("borealis", "cirrus")
	s.awaitQuery(`tradewind_probe_backend_up{backend="aurora"} == 0`)

	s.compose("start", "aurora", "extproc-1")
	rig.Eventually(t, "the restarted cloud serves", func() bool { return s.stream("x-tradewind-scope", "us").Status == http.StatusOK })

	s.awaitPlaced("us", "virginia")
	s.awaitPlaced("europe", "frankfurt")
	s.awaitQuery(`tradewind_replicas{phase="ready"} == 2`)
	s.compose("stop", "gpu-virginia")
	s.awaitPlaced("apac", "tokyo")
}
