//go:build components

package fleet

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"tradewind/internal/testbed"
)

// kubelet stands in for the nodes. It gives each pod a loopback address of its own, and serves it.
type kubelet struct {
	*testbed.Kubernetes
	port string
	// full namespaces leave new pods unscheduled.
	full sync.Map
	// requests is what every pod's metrics page reports.
	requests atomic.Int32
}

func startKubelet(t *testing.T) *kubelet {
	k := &kubelet{Kubernetes: testbed.StartKubernetes(t)}
	k.StartControllers()
	_, k.port, _ = net.SplitHostPort(testbed.FreeAddr(t))
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "vllm:num_requests_running %d\n", k.requests.Load())
	})}
	var running sync.WaitGroup
	running.Go(func() {
		defer server.Close()
		for next := 2; t.Context().Err() == nil; time.Sleep(200 * time.Millisecond) {
			_, pods := k.Do(http.MethodGet, "/api/v1/pods", "")
			for _, p := range gjson.Get(pods, "items").Array() {
				namespace := p.Get("metadata.namespace").Str
				path := podsIn(namespace) + p.Get("metadata.name").Str + "/status"
				if _, full := k.full.Load(namespace); p.Get("status.podIP").Exists() {
					continue
				} else if full {
					k.Do(http.MethodPatch, path, `{"status":{"conditions":[{"type":"PodScheduled","status":"False","message":"Insufficient nvidia.com/gpu"}]}}`)
					continue
				}
				ip := "127.0.0." + strconv.Itoa(next)
				next++
				listener, err := net.Listen("tcp", net.JoinHostPort(ip, k.port))
				if err != nil {
					t.Error(err)
					return
				}
				running.Go(func() { _ = server.Serve(listener) })
				k.Do(http.MethodPatch, path, fmt.Sprintf(`{"status":{"phase":"Running","podIP":%q,"conditions":[{"type":"Ready","status":"True"}]}}`, ip))
			}
		}
	})
	t.Cleanup(running.Wait)
	return k
}

func podsIn(namespace string) string { return "/api/v1/namespaces/" + namespace + "/pods/" }

func workloadsIn(namespace string) string {
	return "/apis/apps/v1/namespaces/" + namespace + "/deployments/"
}

// install applies the example, and gives the user only its Role.
func (k *kubelet) install(t *testing.T, namespace string, withWorkload bool) {
	example, err := os.ReadFile("../../examples/placement/workload.yaml")
	if err != nil {
		t.Fatal(err)
	}
	workload, role, _ := strings.Cut(string(example), "---\n")
	rbac := "/apis/rbac.authorization.k8s.io/v1/namespaces/" + namespace
	k.Must(http.MethodPost, "/api/v1/namespaces", "metadata: {name: "+namespace+"}")
	k.Must(http.MethodPost, rbac+"/roles", role)
	k.Must(http.MethodPost, rbac+"/rolebindings",
		"metadata: {name: b}\nroleRef: {kind: Role, name: tradewind-driver}\nsubjects: [{kind: User, name: "+testbed.KubernetesUser+"}]")
	if withWorkload {
		k.Must(http.MethodPost, workloadsIn(namespace), strings.Replace(workload, "\nspec:\n", "\nspec:\n  replicas: 0\n", 1))
	}
}

// pods returns names by address.
func (k *kubelet) pods(namespace string) map[string]string {
	names := map[string]string{}
	for _, p := range gjson.Get(k.Must(http.MethodGet, podsIn(namespace), ""), "items").Array() {
		names[net.JoinHostPort(p.Get("status.podIP").Str, k.port)] = p.Get("metadata.name").Str
	}
	return names
}

func (k *kubelet) scale(namespace string) int {
	return int(gjson.Get(k.Must(http.MethodGet, workloadsIn(namespace)+"oss", ""), "spec.replicas").Int())
}

// pools declares each "NAME REGION REPLICAS PRICE NAMESPACE".
func (k *kubelet) pools(rows ...string) string {
	text := "pools:\n"
	for _, row := range rows {
		driver := fmt.Sprintf("kubernetes: {kubeconfig: %q, context: %s, namespace: %s, port: %s}, lost_after: 2s",
			k.Kubeconfig, testbed.KubernetesUser, strings.Fields(row)[4], k.port)
		text += strings.TrimPrefix(pools(driver, row), "pools:\n")
	}
	return text
}

func (n *node) addresses() (all []string) {
	for _, s := range *n.shards.Load() {
		all = append(all, s.Addresses...)
	}
	return slices.Sorted(slices.Values(all))
}

func TestComponentKubernetesDriver(t *testing.T) {
	k := startKubelet(t)
	start := func(t *testing.T, text string) (*world, *node) {
		w := newWorld(t, text)
		w.real = true
		return w, w.start(t.TempDir())
	}
	// Each has namespaces of its own. They mostly wait, so they all run at once whatever the number of cores.
	var cases sync.WaitGroup
	run := func(name string, test func(*testing.T)) { cases.Go(func() { t.Run(name, test) }) }
	for _, namespace := range []string{"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"} {
		k.install(t, namespace, namespace != "e")
	}

	run("scaling down removes the drained pods", func(t *testing.T) {
		text := k.pools("va virginia 4 1 a", "ia iowa 4 2 b")
		w, n := start(t, text+oss(8, ""))
		n.awaitServing(tally{"oss@va": 4, "oss@ia": 4})
		k.requests.Store(1)
		w.edit(text + oss(3, ""))
		n.awaitServing(tally{"oss@va": 2, "oss@ia": 1})
		kept := n.addresses()
		time.Sleep(quietPeriod + 2*busyPace)
		if a, b := k.scale("a"), k.scale("b"); a != 4 || b != 4 {
			t.Fatalf("busy pods were stopped: %d and %d are left", a, b)
		}
		k.requests.Store(0)
		n.await("the drained pods alone to go", func() bool {
			left := slices.AppendSeq(slices.Collect(maps.Keys(k.pods("a"))), maps.Keys(k.pods("b")))
			slices.Sort(left)
			return slices.Equal(left, kept) && k.scale("a") == 2 && k.scale("b") == 1
		})
		w.edit("")
		n.await("no pods", func() bool { return k.scale("a")+k.scale("b")+len(k.pods("a"))+len(k.pods("b")) == 0 })
	})

	run("running pods are adopted, rolled and pre-empted", func(t *testing.T) {
		k.Must(http.MethodPatch, workloadsIn("c")+"oss", `{"spec":{"replicas":2}}`)
		_, n := start(t, k.pools("va virginia 2 10 c", "ia iowa 2 9 d")+oss(2, "spread: 1"))
		n.awaitServing(tally{"oss@va": 2})
		old := n.addresses()
		k.Must(http.MethodPatch, workloadsIn("c")+"oss", `{"spec":{"template":{"metadata":{"annotations":{"rolled":"once"}}}}}`)
		n.await("the rollout", func() bool {
			return n.serving()["oss@va"] == 2 && !n.serves(old[0]) && !n.serves(old[1]) && len(k.pods("c")) == 2
		})
		if k.scale("c") != 2 || k.scale("d") != 0 {
			t.Fatalf("a rollout moved replicas:\n%s", n.story())
		}
		k.Must(http.MethodPatch, podsIn("c")+k.pods("c")[n.addresses()[0]]+"/status",
			`{"status":{"conditions":[{"type":"DisruptionTarget","status":"True","reason":"TerminationByKubelet"}]}}`)
		n.awaitServing(tally{"oss@va": 1, "oss@ia": 1})
		n.await("the scale to follow", func() bool { return k.scale("c") == 1 })
		n.expectEvent("its pod was pre-empted")
	})

	run("pools that can't run it are passed over", func(t *testing.T) {
		_, n := start(t, k.pools("va virginia 1 1 e", "ia iowa 1 2 f", "or oregon 1 4 g")+oss(1, ""))
		n.awaitServing(tally{"oss@ia": 1})
		n.expectEvent("the namespace e has no Deployment named oss")
		k.full.Store("f", true)
		k.Must(http.MethodDelete, podsIn("f")+k.pods("f")[n.addresses()[0]], "")
		n.awaitServing(tally{"oss@or": 1})
		n.expectEvent("Insufficient nvidia.com/gpu")
	})

	run("two pools don't share a workload", func(t *testing.T) {
		_, n := start(t, k.pools("va virginia 1 1 i", "twin iowa 1 1 i", "or oregon 1 4 j")+oss(2, ""))
		n.expectEvent("the Deployment oss is scaled for oss@")
		n.await("two replicas", func() bool { return n.serving()["oss@or"] == 1 && n.serving().total() == 2 && k.scale("i") == 1 })
	})

	run("a pool of other GPUs leaves a running workload alone", func(t *testing.T) {
		k.Must(http.MethodPatch, workloadsIn("k")+"oss", `{"spec":{"replicas":2}}`)
		testbed.Eventually(t, "the pods run", func() bool { return len(k.pods("k")) == 2 && k.pods("k")[":"+k.port] == "" })
		before := k.pods("k")
		_, n := start(t, strings.Replace(k.pools("small virginia 2 1 k", "va virginia 2 1 k"), "H100", "L4", 1)+oss(2, ""))
		n.awaitServing(tally{"oss@va": 2})
		if strings.Contains(n.story(), "small") || !maps.Equal(k.pods("k"), before) {
			t.Errorf("the pods were %v, and are %v\n%s", before, k.pods("k"), n.story())
		}
	})

	run("a mistyped or renamed context stops no pod", func(t *testing.T) {
		text := k.pools("va virginia 2 1 l") + oss(2, "")
		w, n := start(t, text)
		n.awaitServing(tally{"oss@va": 2})
		before := n.addresses()
		w.edit(strings.Replace(text, "context: "+testbed.KubernetesUser, "context: typo", 1))
		n.expectEvent("Pool va can't be reached")
		w.edit(strings.Replace(text, "context: "+testbed.KubernetesUser, "context: "+testbed.KubernetesAdmin, 1))
		n.await("the new context", func() bool {
			saved, _ := n.state.Read()
			return saved["oss"].Shards["va"].Driver.Kubernetes.Context == testbed.KubernetesAdmin
		})
		if strings.Contains(n.story(), "draining") || !slices.Equal(n.addresses(), before) {
			t.Error(n.story())
		}
	})
	cases.Wait()

	t.Run("pods that answer outlast their API server", func(t *testing.T) {
		_, n := start(t, k.pools("va virginia 2 1 h")+oss(2, ""))
		n.awaitServing(tally{"oss@va": 2})
		k.Stop()
		n.expectEvent("Pool va can't be reached")
		time.Sleep(4 * time.Second) // Twice lost_after.
		if d := n.report().Deployments[0]; d.Counts != (Counts{Planned: 2, Ready: 2}) || d.Shards[0].Problem == "" {
			t.Errorf("%+v", d)
		}
	})
}
