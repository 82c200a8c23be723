package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"tradewind/envoy"
	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
	"tradewind/xds"
)

const shardedPools = `
pools:
  east: {region: virginia, accelerator: H100, gpus: 64, price_per_gpu_hour: 2}
  west: {region: iowa, accelerator: H100, gpus: 64, price_per_gpu_hour: 2}
  europe: {region: paris, accelerator: H100, gpus: 64, price_per_gpu_hour: 2, tier: spot}
deployments: {oss: {replicas: 8, accelerators: {H100: 8}}}
`

// sharded is a gateway in Virginia whose shards the test places itself.
type sharded struct {
	*rig.Gateway
	t      *testing.T
	server *xds.Server
	// extproc is for a gateway in Paris.
	extproc string
}

func (s *sharded) config(rest string) string {
	return fmt.Sprintf(`gateway: {region: virginia}
regions: {virginia: {scope: US}, iowa: {scope: US}, paris: {scope: EUROPE, gateway: {extproc: [%q]}}}`, s.extproc) + shardedPools + rest
}

func startSharded(t *testing.T, rest string) *sharded {
	s := &sharded{t: t, extproc: testbed.FreeAddr(t)}
	s.Gateway = rig.StartWithoutEnvoy(t, rig.Options{Config: s.config(rest), Files: map[string]string{"world": "world-key", "europe": "europe-key"}})
	records := s.Metric("tradewind_records_total")
	s.server = s.TakeOverXDS(t)
	rig.Eventually(t, "the extproc has found the new xds", func() bool { return s.Metric("tradewind_records_total") > records })
	s.Envoy = s.StartEnvoy()
	return s
}

// place takes each pool's replicas, and waits for the extproc to hear of them.
func (s *sharded) place(replicas map[string][]*rig.Backend) {
	s.t.Helper()
	var shards []xds.Shard
	for pool, backends := range replicas {
		shard := xds.Shard{Deployment: "oss", Pool: pool}
		for _, backend := range backends {
			shard.Addresses = append(shard.Addresses, backend.Address)
		}
		shards = append(shards, shard)
	}
	records := s.Metric("tradewind_records_total")
	if err := s.server.Place(s.t.Context(), shards); err != nil {
		s.t.Fatal(err)
	}
	rig.Eventually(s.t, "the extproc has the shards", func() bool { return s.Metric("tradewind_records_total") > records })
}

func startReplicas(t *testing.T, count int, options mock.Options) (replicas []*rig.Backend) {
	for range count {
		replicas = append(replicas, rig.StartMock(t, options))
	}
	return replicas
}

// shareUnderLoad is the part of the clients' streams that backend answered. All must be answered.
func shareUnderLoad(t *testing.T, client rig.Client, backend string, clients, each int) float64 {
	t.Helper()
	replies := make(chan rig.Reply, clients*each)
	var running sync.WaitGroup
	for range clients {
		running.Go(func() {
			for range each {
				replies <- client.Stream("m")
			}
		})
	}
	running.Wait()
	close(replies)
	answered := 0
	for reply := range replies {
		if rig.Expect(t, reply, http.StatusOK); reply.Backend() == backend {
			answered++
		}
	}
	return float64(answered) / float64(clients*each)
}

func TestShardsSplitByReadyReplicas(t *testing.T) {
	t.Parallel()
	// The SLO is lax, so that a busy machine can't make the gateway shed load.
	s := startSharded(t, "models: {m: {slo: {first_token: 10s}, targets: [{deployment: oss}]}}")
	replicas := startReplicas(t, 8, mock.Options{Slots: 4, FirstToken: 80 * time.Millisecond, Tokens: 2})
	expect := func(when string, want float64) {
		t.Helper()
		share := shareUnderLoad(t, s.Client, "oss@east", 40, 12)
		if t.Logf("%s, east had %.3f", when, share); share < want-0.1 || share > want+0.1 {
			t.Errorf("want about %.2f", want)
		}
	}
	s.place(map[string][]*rig.Backend{"east": replicas[:4], "west": replicas[4:]})
	expect("at 4 + 4", 0.5)
	s.place(map[string][]*rig.Backend{"east": replicas[:6], "west": replicas[6:]})
	expect("at 6 + 2", 0.75)
	s.KillExtprocs()
	expect("with no extproc", 0.75)
	for i, replica := range replicas {
		if seen := replica.Seen(); len(seen) < 90 || seen[0].Host != replica.Address {
			t.Errorf("replica %d saw %d of 1,440 requests, or another Host than its own", i, len(seen))
		}
	}
}

func TestShardsComeAndGoWithoutAFailure(t *testing.T) {
	t.Parallel()
	provider := rig.StartMock(t, mock.Options{})
	models := fmt.Sprintf(`backends: {provider: {url: %q}}
models:
  m: {targets: [{deployment: oss, max_concurrency: 8}]}
  mixed: {strategy: ordered, targets: [{deployment: oss}, {backend: provider}]}
`, provider.URL)
	s := startSharded(t, models)
	expectNoneReady := func() {
		t.Helper()
		reply := s.Chat("m")
		if rig.Expect(t, reply, http.StatusServiceUnavailable); !strings.Contains(reply.Body, "no replica ready") {
			t.Errorf("got %v", reply)
		}
		rig.Expect(t, s.Chat("mixed"), http.StatusOK, "provider")
	}
	expectNoneReady()

	replicas := startReplicas(t, 5, mock.Options{Tokens: 2})
	s.place(map[string][]*rig.Backend{"east": replicas[:2], "west": nil})
	rig.Expect(t, s.Chat("mixed"), http.StatusOK, "oss@east")
	stop := keepCalling(t, s.Client)

	updates := s.Envoy.Stat(`^cluster_manager\.cluster_modified$`)
	s.place(map[string][]*rig.Backend{"east": replicas[1:4], "west": nil})
	if limit := s.Metric("tradewind_target_limit", `backend="oss@east"`, `model="m"`); limit != 24 || s.Envoy.Stat(`^cluster_manager\.cluster_modified$`) != updates {
		t.Errorf("a change of replicas updated a cluster, or left the limit at %v", limit)
	}
	s.Reconfigure(s.config(models + "  another: {targets: [{deployment: oss}]}"))
	rig.Expect(t, s.Chat("another"), http.StatusOK, "oss@east")

	// The one shard is tried again, and Envoy has ejected the replica by then.
	replicas[1].Stop()
	for range 20 {
		rig.Expect(t, s.Chat("m"), http.StatusOK, "oss@east")
	}
	s.place(map[string][]*rig.Backend{"east": replicas[2:3], "europe": replicas[4:]})
	if dump := s.Envoy.Get("/config_dump?resource=dynamic_active_clusters"); !strings.Contains(dump, `"base_ejection_time": "20s"`) {
		t.Error("no cluster has the outlier settings of a spot shard that another could absorb")
	}
	s.place(map[string][]*rig.Backend{"east": nil, "europe": replicas[4:]})
	rig.Expect(t, s.Chat("m"), http.StatusOK, "oss@europe")
	s.place(map[string][]*rig.Backend{"west": replicas[:1]})
	rig.Expect(t, s.Chat("m"), http.StatusOK, "oss@west")
	stop()

	s.place(map[string][]*rig.Backend{"west": nil})
	expectNoneReady()
	s.KillExtprocs()
	expectNoneReady()
}

func TestEachRegionOrdersShardsItsOwnWayWithinScope(t *testing.T) {
	t.Parallel()
	s := startSharded(t, `
models:
  m: {strategy: ordered, targets: [{deployment: oss}]}
  adaptive: {targets: [{deployment: oss}]}
tenants:
  world: {api_keys: [{file: world}]}
  europe: {api_keys: [{file: europe}], scope: EUROPE, any_gateway: true}`)
	us, eu := startReplicas(t, 3, mock.Options{Tokens: 2}), startReplicas(t, 1, mock.Options{Tokens: 2})
	s.place(map[string][]*rig.Backend{"east": us[:1], "west": us[1:], "europe": eu})

	// A second Envoy can't have the first one's port, so the gateways take turns.
	world, europe := []string{"authorization", "Bearer world-key"}, []string{"authorization", "Bearer europe-key"}
	expect := func(nearest string) {
		t.Helper()
		for range 10 {
			rig.Expect(t, s.Chat("m", world...), http.StatusOK, nearest)
			rig.Expect(t, s.Chat("m", europe...), http.StatusOK, "oss@europe")
			rig.Expect(t, s.Chat("adaptive", europe...), http.StatusOK, "oss@europe")
		}
	}
	expect("oss@east")
	s.KillExtprocs()
	expect("oss@east")
	s.Envoy.Stop()

	picker := rig.Command(t, nil, "extproc", "--listen", s.extproc, "--admin", testbed.FreeAddr(t), "--xds", s.XDSAddress, "--region", "paris")
	admin := testbed.FreeAddr(t)
	bootstrap, err := envoy.Bootstrap{XDS: s.XDSAddress, Admin: admin, Region: "paris", MaxHeap: envoy.DefaultMaxHeap}.Whole()
	if err != nil {
		t.Fatal(err)
	}
	paris := rig.StartEnvoy(t, bootstrap, admin, rig.EnvoyOptions{})
	paris.AwaitReady()
	paris.AwaitExtprocs(1)
	s.HTTP.CloseIdleConnections()
	expect("oss@europe")

	eu[0].Stop()
	seen := func() int { return len(us[0].Seen()) + len(us[1].Seen()) + len(us[2].Seen()) }
	expectBoundary := func() {
		t.Helper()
		before := seen()
		for _, model := range []string{"m", "adaptive", "m", "adaptive"} {
			rig.Expect(t, s.Chat(model, europe...), http.StatusServiceUnavailable)
		}
		if seen() != before {
			t.Error("a EUROPE tenant reached a shard in the US")
		}
		rig.Expect(t, s.Chat("m", world...), http.StatusOK, "oss@east", "oss@west")
	}
	expectBoundary()
	picker.Kill()
	paris.AwaitExtprocs(0)
	expectBoundary()
}
