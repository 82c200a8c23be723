//go:build scale && linux

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/routing"
	"tradewind/internal/testbed"
	"tradewind/xds"
)

// largeConfig has as many models as backends, each with three targets in three scopes.
type largeConfig struct {
	backends, tenants, pools int
	// providers have TLS and a key. ownLists gives each tenant another list of models, a tenth of them all.
	providers, ownLists bool
}

// text adds the model named newest, on a backend of its own.
func (c largeConfig) text(backend *rig.Backend, newest string) string {
	var text strings.Builder
	line := func(format string, values ...any) { fmt.Fprintf(&text, format+"\n", values...) }
	line("gateway: {region: r0}\nregions: {r0: {scope: US}, r1: {scope: EUROPE}, r2: {scope: APAC}}")
	line("backends:\n  %s: {url: %q, region: r0}", newest, backend.URL)
	for i := range c.backends {
		if c.providers {
			line(`  b%d: {url: "https://%s/v1", region: r%d, api_key: {env: KEY_t0}, probe: {health: false}}`, i, backend.Address, i%3)
		} else {
			line("  b%d: {url: %q, region: r%d, probe: {health: false, metrics: false}}", i, backend.URL, i%3)
		}
	}
	line("models:\n  %s: {targets: [{backend: %[1]s}]}", newest)
	for i := range c.backends {
		line("  m%d-%d:\n    targets:", i%10, i)
		for j := range 3 {
			line("    - {backend: b%d, model: theirs, price: {input: 1, output: 2}}", (i+j)%c.backends)
		}
	}
	if c.pools > 0 {
		line("  placed: {targets: [{deployment: oss}]}\ndeployments: {oss: {replicas: 0, accelerators: {H100: 8}}}\npools:")
	}
	for i := range c.pools {
		line("  p%d: {region: r%d, accelerator: H100, gpus: 64, price_per_gpu_hour: 2}", i, i%3)
	}
	line("tenants:\n  t0: {api_keys: [{env: KEY_t0}]}")
	for i := 1; i < c.tenants; i++ {
		models := ""
		if c.ownLists {
			models = fmt.Sprintf(`, models: ["m%d-*", m%d-%d]`, i%10, i/10%10, i/10%c.backends)
		}
		line("  t%d: {api_keys: [{env: KEY_t%[1]d}], scope: %s, any_gateway: true, limits: {rpm: 600}%s}", i, routing.Scopes[i%4], models)
	}
	return text.String()
}

func (c largeConfig) start(t *testing.T, backend *rig.Backend) *rig.Gateway {
	var env []string
	for i := range max(c.tenants, 1) {
		env = append(env, keysOf(fmt.Sprint("t", i))...)
	}
	g := rig.Start(t, rig.Options{Config: largeConfig{}.text(backend, "first"), Env: env, Redis: testbed.StartRedis(t)})
	t.Setenv("KEY_t0", "secret-t0")
	return g
}

func partsOf(g *rig.Gateway) (pids []int) {
	return []int{g.XDS.PID(), g.Envoy.PID(), g.Extprocs[0].PID()}
}

// awaitModel waits until a pick of the model is served, and Envoy has taken all that it was sent.
func awaitModel(t *testing.T, g *rig.Gateway, model string) {
	testbed.EventuallyWithin(t, rig.Patience, model+" is served", func() bool {
		time.Sleep(20 * time.Millisecond)
		return g.Chat(model, as("t0")...).Status == http.StatusOK
	})
	g.Envoy.Get("/ready")
}

func TestScaleOfReloads(t *testing.T) {
	rows := newScaleRows(t, "100 and 1,000 backends, with ten tenants for each where named")
	for _, kind := range []struct {
		name string
		largeConfig
	}{
		{"plain backends", largeConfig{}},
		{"backends with TLS and keys", largeConfig{providers: true}},
		{"tenants", largeConfig{tenants: 10}},
		{"tenants with their own model lists", largeConfig{tenants: 10, ownLists: true}},
	} {
		for _, size := range []int{100, 1000} {
			t.Run(fmt.Sprint(size, " ", kind.name), func(t *testing.T) {
				c, backend := kind.largeConfig, rig.StartMock(t, mock.Options{Tokens: 2})
				c.backends, c.tenants = size, size*c.tenants
				g := c.start(t, backend)
				for i, step := range []string{"all new", "one edit"} {
					// The rig takes long to write so large a file, and that is not the gateway's time.
					model, staged := fmt.Sprint("newest", i), *g
					staged.Folder = t.TempDir()
					staged.WriteConfig(c.text(backend, model))
					e := expenseOf(func() {
						if err := os.Rename(staged.ConfigFile(), g.ConfigFile()); err != nil {
							t.Fatal(err)
						}
						awaitModel(t, g, model)
					}, partsOf(g)...)
					if rows.add("Reload, "+step+": "+kind.name, e); c.tenants == 0 && e.wall > 2*time.Second {
						t.Errorf("%s was live after %s, want 2s", step, e.wall)
					}
				}
				rows.add("`disable`: "+kind.name, expenseOf(func() {
					g.CLI("disable", "newest1")
					rig.Eventually(t, "the backend is disabled", func() bool { return g.Chat("newest1", as("t0")...).Status != http.StatusOK })
					g.Envoy.Get("/ready")
				}, partsOf(g)...))
			})
		}
	}
}

func TestScaleOfShards(t *testing.T) {
	rows := newScaleRows(t, "100 and 1,000 shards, beside as many backends")
	for _, pools := range []int{100, 1000} {
		t.Run(fmt.Sprint(pools, " shards and backends"), func(t *testing.T) {
			backend, replica := rig.StartMock(t, mock.Options{Tokens: 2}), rig.StartMock(t, mock.Options{Tokens: 2})
			c := largeConfig{backends: pools, pools: pools}
			g := c.start(t, backend)
			g.Reconfigure(c.text(backend, "newest"))
			server := g.TakeOverXDS(t)
			if err := server.AwaitEnvoy(t.Context()); err != nil {
				t.Fatal(err)
			}
			shards := make([]xds.Shard, pools)
			for i := range shards {
				shards[i] = xds.Shard{Deployment: "oss", Pool: fmt.Sprint("p", i), Addresses: []string{backend.Address}}
			}
			step := func(name string, change func() error) {
				time.Sleep(time.Second) // The step before has left work behind.
				records := g.Metric("tradewind_records_total")
				rows.add(name, expenseOf(func() {
					if err := change(); err != nil {
						t.Fatal(err)
					}
					awaitModel(t, g, "placed")
				}, os.Getpid(), g.Envoy.PID(), g.Extprocs[0].PID()))
				rig.Eventually(t, "the extproc has a new record", func() bool { return g.Metric("tradewind_records_total") > records })
			}
			step("Every shard is placed", func() error { return server.Place(t.Context(), shards) })
			shards[0].Addresses = append(shards[0].Addresses, replica.Address)
			step("One more replica is ready", func() error { return server.Place(t.Context(), shards) })
			step("Spend is restated", func() error {
				return server.Amend(t.Context(), "spend", func(record *routing.Record) { record.Statement.At = time.Now() })
			})
		})
	}
}
