package e2e

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

func TestDiscoveredReplicas(t *testing.T) {
	t.Parallel()
	_, port, _ := net.SplitHostPort(testbed.FreeAddr(t))
	hosts := []string{"127.0.0.2", "127.0.0.3", "127.0.0.4"}
	var replicas []*rig.Backend
	for _, host := range hosts {
		replica := rig.StartMock(t, mock.Options{Slots: 1, FirstToken: 1})
		replica.Stop()
		replica.Address = net.JoinHostPort(host, port)
		replica.Start()
		replicas = append(replicas, replica)
	}
	dns := rig.StartDNS(t, hosts[:2]...)
	g := rig.Start(t, rig.Options{Env: []string{dns.Env}, Redis: testbed.StartRedis(t), Config: fmt.Sprintf(`
backends: {own: {url: "http://vllm.test:%s/v1", discover: dns}}
models: {m: {targets: [{backend: own, max_concurrency: 8}]}}`, port)})
	spread := func(requests int) (counts [3]int) {
		t.Helper()
		for i, replica := range replicas {
			counts[i] = -len(replica.Seen())
		}
		for range requests {
			rig.Expect(t, g.Chat("m"), http.StatusOK, "own")
		}
		for i, replica := range replicas {
			counts[i] += len(replica.Seen())
		}
		return counts
	}

	if counts := spread(60); counts[0] < 10 || counts[1] < 10 || counts[2] > 0 || g.Metric("tradewind_target_limit") != 16 {
		t.Errorf("with two addresses, the replicas saw %v and the limit is %v", counts, g.Metric("tradewind_target_limit"))
	}
	if host := replicas[0].Seen()[0].Host; host != "vllm.test:"+port {
		t.Errorf("the Host was %q", host)
	}
	dns.Set(hosts...)
	rig.Eventually(t, "the third replica serves", func() bool { return spread(10)[2] > 0 && g.Metric("tradewind_target_limit") == 24 })

	// Another client's work queues on the first replica.
	replicas[0].SetFault(mock.Fault{Kind: mock.FaultSlow, Factor: 1e12})
	other := rig.NewClient(t, "http://"+replicas[0].Address)
	for range 20 {
		go other.Chat("m")
	}
	rig.Eventually(t, "Envoy weighs the replica with a queue down", func() bool {
		return strings.Contains(g.Envoy.Get("/clusters"), replicas[0].Address+"::weight::2\n")
	})

	// Envoy's default would send to all three again once two were ejected.
	replicas[0].Stop()
	replicas[1].Stop()
	if counts := spread(60); counts[2] != 60 {
		t.Errorf("with two replicas down, the replicas saw %v", counts)
	}
	rig.Eventually(t, "the picker and status know what Envoy has ejected", func() bool {
		return g.Metric("tradewind_target_limit") == 8 && strings.Contains(rig.Fetch("http://"+g.Admin+"/v1/status"), "2 of 3 replicas fail their probes")
	})
}
