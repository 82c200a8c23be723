package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"tradewind/internal/fleet"
	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

// placed is a gateway whose pools start `tradewind mock` processes, by the example's commands.
type placed struct {
	*rig.Gateway
	t *testing.T
}

// mockPool gives each replica a port that no other test can have, even after the replica is dead.
func mockPool(t *testing.T, name, region string, replicas int, price float64, fields, mockFlags string) string {
	example, err := filepath.Abs("../../examples/placement")
	if err != nil {
		t.Fatal(err)
	}
	start := []string{"/bin/sh", "-c", `program=$1; shift "${TRADEWIND_REPLICA##*-}"; exec "$program" --listen "$1" ` + mockFlags, "sh", example + "/start-replica"}
	for range replicas {
		start = append(start, testbed.FreeAddr(t))
	}
	argv, _ := json.Marshal(start) // Strings always encode.
	return fmt.Sprintf("  %s: {region: %s, accelerator: H100, gpus: %d, price_per_gpu_hour: %g, %s driver: {command: {start: %s, stop: [%q]}, lost_after: 3s}}\n",
		name, region, 8*replicas, price, fields, argv, example+"/stop-replica")
}

func placedConfig(deployment, pools string) string {
	return `regions: {virginia: {scope: US}, iowa: {scope: US}, oregon: {scope: US}, texas: {scope: US}, paris: {scope: EUROPE}}
models: {m: {slo: {first_token: 10s}, targets: [{deployment: oss}]}}
deployments: {oss: {accelerators: {H100: 8}, ` + deployment + "}}\npools:\n" + pools
}

func startPlaced(t *testing.T, options rig.Options) placed {
	self, err := os.Executable()
	bin := t.TempDir()
	if err != nil || os.Symlink(self, filepath.Join(bin, "tradewind")) != nil {
		t.Fatal("the test binary can't stand in for tradewind:", err)
	}
	options.Env = []string{"PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH")}
	p := placed{rig.StartWithoutEnvoy(t, options), t}
	t.Cleanup(func() {
		p.XDS.Signal(syscall.SIGTERM) // So that it ends the commands that it is running.
		p.XDS.Wait()
		p.kill("")
	})
	p.Envoy = p.StartEnvoy()
	return p
}

// processes are the ids that the start command noted for a pool, or for all if it is empty.
func (p placed) processes(pool string) (ids []int) {
	files, _ := filepath.Glob(filepath.Join(p.Folder, "replicas", "oss-"+pool+"*.pid"))
	for _, file := range files {
		text, _ := os.ReadFile(file)
		if id, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

func (p placed) kill(pool string) {
	for _, id := range p.processes(pool) {
		_ = syscall.Kill(id, syscall.SIGKILL) // It may be dead already.
	}
}

// await waits until the plan call shows these replicas, all ready, and no others.
func (p placed) await(want map[string]int) {
	p.t.Helper()
	rig.Eventually(p.t, fmt.Sprint("the replicas are ", want), func() bool {
		var report fleet.Report
		if json.Unmarshal([]byte(rig.Fetch("http://"+p.Admin+"/v1/plan")), &report) != nil {
			return false
		}
		ready := map[string]int{}
		for _, s := range report.Deployments[0].Shards {
			if len(s.Replicas) != s.Ready {
				return false
			} else if s.Ready > 0 {
				ready[s.Pool] = s.Ready
			}
		}
		return maps.Equal(ready, want)
	})
}

func poolOfCluster(name string) string {
	_, rest, _ := strings.Cut(name, "oss@")
	pool, _, _ := strings.Cut(rest, "_")
	return pool
}

// awaitWeights waits until Envoy's config dump has a route with exactly these weights, by pool.
func (p placed) awaitWeights(want map[string]int) {
	p.t.Helper()
	rig.Eventually(p.t, fmt.Sprint("Envoy has the weights ", want), func() bool {
		routes := gjson.Get(p.Envoy.Get("/config_dump?resource=dynamic_route_configs"), "@dig:weighted_clusters")
		for _, route := range routes.Array() {
			weights := map[string]int{}
			for _, cluster := range route.Get("clusters").Array() {
				weights[poolOfCluster(cluster.Get("name").Str)] = int(cluster.Get("weight").Int())
			}
			if maps.Equal(weights, want) {
				return true
			}
		}
		return false
	})
}

// ejectionTimes is each shard's base_ejection_time in Envoy's config dump, by pool.
func (p placed) ejectionTimes() map[string]string {
	times := map[string]string{}
	for _, cluster := range gjson.Get(p.Envoy.Get("/config_dump?resource=dynamic_active_clusters"), "configs.#.cluster").Array() {
		times[poolOfCluster(cluster.Get("name").Str)] = cluster.Get("outlier_detection.base_ejection_time").Str
	}
	return times
}

func TestPlacedReplicasServeAndMoveWhenPoolsFail(t *testing.T) {
	t.Parallel()
	const quick = "--first-token 40ms --tokens 2 --token-interval 0s"
	neverReady := fmt.Sprintf("  oregon: {region: oregon, accelerator: H100, gpus: 32, price_per_gpu_hour: 3, "+
		"driver: {command: {start: echo %s, stop: exit 0}, ready_timeout: 1s}}\n", testbed.FreeAddr(t))
	redis := testbed.StartRedis(t)
	p := startPlaced(t, rig.Options{Redis: redis, Config: placedConfig("replicas: 8, scope: US",
		mockPool(t, "virginia", "virginia", 4, 2, "", quick)+mockPool(t, "iowa", "iowa", 4, 2, "", quick)+neverReady+
			mockPool(t, "texas", "texas", 3, 4, "tier: spot,", quick)+mockPool(t, "dallas", "texas", 1, 5, "", quick)+
			mockPool(t, "paris", "paris", 8, 1, "", quick))})
	p.await(map[string]int{"virginia": 4, "iowa": 4})
	p.awaitWeights(map[string]int{"virginia": 4, "iowa": 4})
	for _, pool := range []string{"virginia", "iowa"} {
		rig.Eventually(t, pool+" serves", func() bool { return p.Chat("m").Backend() == "oss@"+pool })
	}
	if share := shareUnderLoad(t, p.Client, "oss@virginia", 24, 12); share < 0.3 || share > 0.7 {
		t.Errorf("Virginia had %.2f of the requests", share)
	} else {
		t.Logf("Virginia had %.2f of the requests", share)
	}

	var callers []func()
	for range 4 {
		callers = append(callers, keepCalling(t, p.Client))
	}
	p.kill("virginia")
	moved := map[string]int{"iowa": 4, "texas": 3, "dallas": 1}
	p.await(moved)
	p.awaitWeights(moved)
	if times := p.ejectionTimes(); times["texas"] == "" || times["dallas"] == "" || times["texas"] == times["iowa"] {
		t.Errorf("the new spot shard has no outlier settings of its own: %v", times)
	}
	rig.Eventually(t, "the new pool serves", func() bool { return p.Chat("m").Backend() == "oss@texas" })
	if story := rig.Fetch("http://" + p.Admin + "/v1/events"); !strings.Contains(story, "in virginia") || !strings.Contains(story, "it was not ready in 1s") {
		t.Errorf("the events leave something out:\n%s", story)
	}

	// The shards come back from the state folder alone, and Envoy is never told that there are none.
	running := p.processes("")
	p.XDS.Kill()
	redis.Do("FLUSHALL")
	p.XDS.Start()
	rig.Eventually(t, "xds leads again", func() bool {
		return rig.Metric(p.Admin, "tradewind_reconciler_leading") == 1 && rig.Metric(p.Admin, "tradewind_envoys") == 1
	})
	p.await(moved)
	for _, stop := range callers {
		stop()
	}
	if now := p.processes(""); len(now) != 8 || fmt.Sprint(now) != fmt.Sprint(running) {
		t.Errorf("the replicas were %v, and are %v", running, now)
	}
}

func TestAMoveCutsNoOpenStream(t *testing.T) {
	t.Parallel()
	east := mockPool(t, "east", "virginia", 1, 1, "", "--tokens 100 --token-interval 100ms")
	west := mockPool(t, "west", "iowa", 1, 2, "", "--tokens 2")
	p := startPlaced(t, rig.Options{Config: placedConfig("replicas: 1", east+west)})
	rig.Eventually(t, "the replica serves", func() bool {
		return p.Do(http.MethodPost, rig.ChatPath, `{"model":"m","max_tokens":1,"messages":[{"role":"user","content":"Hi"}]}`).Status == http.StatusOK
	})
	stream, err := p.Open(http.MethodPost, rig.ChatPath, rig.ChatBody("m", true))
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Body.Close()

	p.WriteConfig(placedConfig("replicas: 1", west))
	if body, err := io.ReadAll(stream.Body); err != nil || !strings.HasSuffix(string(body), "data: [DONE]\n\n") {
		t.Errorf("the stream was cut (error %v):\n%s", err, body)
	}
	p.await(map[string]int{"west": 1})
	if left := p.processes("east"); len(left) > 0 {
		t.Errorf("the removed pool still runs %v", left)
	}
	rig.Expect(t, p.Chat("m"), http.StatusOK, "oss@west")
}

func TestARegisteredEndpointServesThroughARestart(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Options{Config: placedConfig("replicas: 1", "  own: {region: iowa, accelerator: H100, gpus: 8, price_per_gpu_hour: 1}")})
	admin, replica := rig.NewClient(t, "http://"+g.Admin), rig.StartMock(t, mock.Options{Tokens: 2})
	order := fmt.Sprintf(`{"deployment":"oss","pool":"own","address":%q}`, replica.Address)
	rig.Expect(t, admin.Do(http.MethodPost, "/v1/endpoints/register", order, "Content-Type", "application/json"), http.StatusOK)
	g.XDS.Kill()
	g.XDS.Start()
	rig.Eventually(t, "the replica serves", func() bool { return g.Chat("m").Backend() == "oss@own" })
	if listed := admin.Do(http.MethodGet, "/v1/endpoints", ""); listed.Field("endpoints.0.address") != replica.Address {
		t.Errorf("got %v", listed)
	}
}
