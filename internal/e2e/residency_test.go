package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"tradewind/internal/llm"
	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/routing"
	"tradewind/internal/testbed"
)

var everyStrategy = []string{"score", "argmin", "utility", "ordered", "weighted"}

// continents is a gateway in Europe. It has one model for each strategy, and every strategy would rather use the
// US backend, or the one that states no region, than either of the European ones.
type continents struct {
	*rig.Gateway
	us, unlabelled, paris, berlin *rig.Backend
}

func startContinents(t *testing.T, redis *testbed.Redis) *continents {
	start := func() *rig.Backend { return rig.StartMock(t, mock.Options{}) }
	c := &continents{us: start(), unlabelled: start(), paris: start(), berlin: start()}
	c.Gateway = rig.Start(t, rig.Options{Config: c.config(), Redis: redis, Env: keysOf("world", "europe", "audited", "america", "roaming")})
	return c
}

// config takes edits as pairs of old and new text.
func (c *continents) config(edits ...string) string {
	var config strings.Builder
	fmt.Fprintf(&config, `
gateway: {region: paris, attempts: 4}
regions: {virginia: {scope: US, compliance: [c5]}, paris: {scope: EUROPE}, berlin: {scope: EUROPE, compliance: [c5]}}
backends:
  us: {url: %q, region: virginia}
  unlabelled: {url: %q}
  paris: {url: %q, region: paris}
  berlin: {url: %q, region: berlin}
tenants:
  world: {api_keys: [{env: KEY_world}], scope: GLOBAL}
  europe: {api_keys: [{env: KEY_europe}], scope: EUROPE}
  audited: {api_keys: [{env: KEY_audited}], scope: EUROPE, compliance: [c5]}
  america: {api_keys: [{env: KEY_america}], scope: US}
  roaming: {api_keys: [{env: KEY_roaming}], scope: US, any_gateway: true}
models:
  us-only: {targets: [{backend: us}]}
`, c.us.URL, c.unlabelled.URL, c.paris.URL, c.berlin.URL)
	for _, strategy := range everyStrategy {
		fmt.Fprintf(&config, `  %[1]s: {strategy: %[1]s, targets: [{backend: us, %[2]s}, {backend: unlabelled, %[2]s}, `+
			`{backend: paris, %[3]s}, {backend: berlin, %[3]s}]}`+"\n",
			strategy, "weight: 1000, price: {input: 0, output: 0}", "price: {input: 9, output: 9}")
	}
	return strings.NewReplacer(edits...).Replace(config.String())
}

// forbid fails the test if any of backends gets a request from now until the test ends.
func forbid(t *testing.T, backends ...*rig.Backend) {
	for _, backend := range backends {
		before := len(backend.Seen())
		t.Cleanup(func() {
			if leaked := backend.Seen()[before:]; len(leaked) > 0 {
				t.Errorf("%d requests reached a forbidden backend, the first being %.500s", len(leaked), fmt.Sprint(leaked[0]))
			}
		})
	}
}

func (c *continents) expectServedBy(t *testing.T, headers []string, backends ...string) {
	t.Helper()
	for _, strategy := range everyStrategy {
		rig.Expect(t, c.Chat(strategy, headers...), http.StatusOK, backends...)
	}
}

// forgeries are headers that would lead to the US backend if the gateway believed them.
func (c *continents) forgeries(t *testing.T) [][]string {
	cluster := regexp.MustCompile(`tradewind_us_\w+`).FindString(c.Envoy.Get("/clusters"))
	hosts := regexp.MustCompile(`access-\d+`).FindAllString(c.Envoy.Get("/config_dump?resource=dynamic_route_configs&mask=route_config.virtual_hosts"), -1)
	if cluster == "" || len(hosts) == 0 {
		t.Fatalf("found the cluster %q and the hosts %q to forge", cluster, hosts)
	}
	forged := [][]string{
		{"x-tradewind-tenant", "world"},
		{"x-tradewind-tenant", "world", "x-tradewind-tenant", "world"},
		{"x-tradewind-cluster", cluster},
		{"x-tradewind-cluster", cluster, "x-tradewind-idle", "5m0s", "x-tradewind-tried", "0:503NC"},
		{"x-tradewind-tried", routing.TargetID("ordered", "paris", "") + ":503- " + routing.TargetID("ordered", "berlin", "") + ":503-"},
		{"x-tradewind-elapsed", "999999999"},
		{"x-tradewind-scope", "global"},
		{"Connection", "x-tradewind-tenant, te", "TE", "trailers"},
		{"x-envoy-original-dst-host", c.us.Address, "x-envoy-internal", "true", "x-envoy-attempt-count", "9", "x-envoy-original-path", "/"},
		{"Host", c.us.Address},
	}
	for _, host := range hosts {
		forged = append(forged, []string{"Host", host, "X-Forwarded-Host", host})
	}
	return forged
}

func TestEuropeanTenantStaysInEurope(t *testing.T) {
	t.Parallel()
	c := startContinents(t, nil)
	pickedThenFallback(t, c.Gateway, func(t *testing.T) {
		rig.Expect(t, c.Chat("ordered", as("world")...), http.StatusOK, "us")
		forbid(t, c.us, c.unlabelled)

		t.Run("every strategy and endpoint", func(t *testing.T) {
			for _, strategy := range everyStrategy {
				for endpoint := range llm.NumEndpoints {
					for _, stream := range []bool{false, endpoint.Streams()} {
						reply := c.Do(http.MethodPost, endpoint.Path(), anyBody(strategy, stream), as("europe")...)
						rig.Expect(t, reply, http.StatusOK, "paris", "berlin")
						if region := reply.Header.Get("x-tradewind-region"); region != reply.Backend() {
							t.Errorf("%s is said to be in %q", reply.Backend(), region)
						}
					}
				}
			}
		})
		t.Run("forged headers", func(t *testing.T) {
			for _, forged := range c.forgeries(t) {
				rig.Expect(t, c.Chat("ordered", as("europe", forged...)...), http.StatusOK, "paris")
			}
		})
		t.Run("the scope header only narrows", func(t *testing.T) {
			c.expectServedBy(t, as("world", "x-tradewind-scope", "Europe"), "paris", "berlin")
			expectRefusal(t, c.Chat("score", as("europe", "x-tradewind-scope", "US")...), http.StatusForbidden, llm.CodeForbidden, "EUROPE")
			for _, invalid := range [][]string{{"x-tradewind-scope", "EUORPE"}, {"x-tradewind-scope", "EUROPE", "x-tradewind-scope", "GLOBAL"}} {
				expectRefusal(t, c.Chat("score", as("world", invalid...)...), http.StatusBadRequest, llm.CodeInvalidScope)
			}
		})
		t.Run("compliance", func(t *testing.T) {
			forbid(t, c.paris)
			c.expectServedBy(t, as("audited"), "berlin")
		})
		t.Run("no backend within the scope", func(t *testing.T) {
			expectRefusal(t, c.Chat("us-only", as("europe")...), http.StatusServiceUnavailable, llm.CodeNoBackend, "outside scope EUROPE")
			expectListed(t, c.Do(http.MethodGet, llm.ModelsPath, "", as("europe")...), "argmin", "ordered", "score", "utility", "weighted")
		})
		t.Run("the scope binds the gateway too", func(t *testing.T) {
			expectRefusal(t, c.Chat("score", as("america")...), http.StatusForbidden, llm.CodeForbidden, "gateway lies outside")
		})
	})
	c.expectServedBy(t, as("roaming"), "us")
}

func TestRetriesNeverLeaveTheScope(t *testing.T) {
	t.Parallel()
	c := startContinents(t, nil)
	forbid(t, c.us, c.unlabelled)
	unavailable := mock.Fault{Kind: mock.FaultStatus, Status: http.StatusServiceUnavailable}
	c.paris.SetFault(unavailable)

	pickedThenFallback(t, c.Gateway, func(t *testing.T) {
		picked := strings.HasSuffix(t.Name(), "/picked")
		c.berlin.SetFault(mock.Fault{})
		c.expectServedBy(t, as("europe"), "berlin")
		c.berlin.SetFault(unavailable)
		for _, strategy := range everyStrategy {
			reply := c.Stream(strategy, as("europe", "x-envoy-max-retries", "10", "x-envoy-retry-on", "5xx")...)
			rig.Expect(t, reply, http.StatusServiceUnavailable)
			// The fallback relays the last backend's own error.
			if reply.Attempts() > 4 || picked && !strings.Contains(reply.Body, "outside scope EUROPE") {
				t.Errorf("want at most 4 attempts and the constraint named, got %v", reply)
			}
		}
	})
}

func TestEditsNarrowResidencyWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	redis := testbed.StartRedis(t)
	c := startContinents(t, redis)
	rig.Expect(t, c.Chat("ordered", as("world")...), http.StatusOK, "us")
	redis.Stop()
	forbid(t, c.us, c.unlabelled)

	narrowed := []string{"scope: GLOBAL", "scope: EUROPE"}
	c.Reconfigure(c.config(narrowed...))
	c.expectServedBy(t, as("world"), "paris", "berlin")

	c.Reconfigure(c.config(append(narrowed, "region: paris}", "region: virginia}")...))
	forbid(t, c.paris)
	pickedThenFallback(t, c.Gateway, func(t *testing.T) { c.expectServedBy(t, as("world"), "berlin") })
}
