package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

// Envoy is pointed at one extproc while it learns, and then at the other, which has seen no request.
func TestWhatOneExtprocLearnsSteersTheOther(t *testing.T) {
	t.Parallel()
	slow, fast := rig.StartMock(t, mock.Options{FirstToken: 150 * time.Millisecond}), rig.StartMock(t, mock.Options{})
	broken := rig.StartMock(t, mock.Options{})
	broken.SetFault(mock.Fault{Kind: mock.FaultQuota})
	models := fmt.Sprintf(`
backends: {slow: {url: %q}, fast: {url: %q}, broken: {url: %q}}
models:
  health: {strategy: ordered, targets: [{backend: broken}, {backend: fast}]}
  latency: {strategy: argmin, targets: [{backend: slow, price: {input: 1, output: 1}}, {backend: fast, price: {input: 1, output: 1}}]}`,
		slow.URL, fast.URL, broken.URL)
	g := rig.Start(t, rig.Options{Config: models, Extprocs: 2, Redis: testbed.StartRedis(t)})
	teacher, pupil := g.Extprocs[0], g.Extprocs[1]
	useOnly := func(e *rig.Extproc) {
		g.Reconfigure(models + "\ngateway: {extproc: [" + e.Address + "]}")
		g.Envoy.AwaitExtprocs(1)
		rig.Eventually(t, "Envoy uses "+e.Address, func() bool {
			before := e.Metric("tradewind_errors_total")
			g.Chat("no such model")
			return e.Metric("tradewind_errors_total") > before
		})
	}

	useOnly(teacher)
	rig.Eventually(t, "both are measured", func() bool {
		rig.Expect(t, g.Stream("latency"), http.StatusOK)
		return len(slow.Seen()) > 0 && len(fast.Seen()) > 0
	})
	rig.Expect(t, g.Chat("health"), http.StatusOK, "fast")
	learned := time.Now()
	rig.Eventually(t, "the other replica knows", func() bool { return pupil.Metric("tradewind_target_share_ratio", `backend="broken"`) == 0 })
	t.Logf("the other replica knew after %s", time.Since(learned))

	useOnly(pupil)
	for range 20 {
		rig.Expect(t, g.Chat("health"), http.StatusOK, "fast")
		rig.Expect(t, g.Stream("latency"), http.StatusOK, "fast")
	}
	if len(broken.Seen()) != 1 {
		t.Errorf("the broken backend was tried %d times", len(broken.Seen()))
	}
}

func TestEveryReplicasSamplesCount(t *testing.T) {
	t.Parallel()
	redis := testbed.StartRedis(t)
	g := rig.Start(t, rig.Options{Config: inOrder("", rig.StartMock(t, mock.Options{})), Extprocs: 3, Redis: redis})
	var clients sync.WaitGroup
	for range 10 {
		clients.Go(func() {
			for range 30 {
				if reply := g.Chat("m"); reply.Status != http.StatusOK {
					t.Error(reply)
				}
			}
		})
	}
	clients.Wait()
	const board = "tradewind:v1:{default}:board:scores"
	if err := redis.Client().HSet(t.Context(), board, "planted", "").Err(); err != nil {
		t.Fatal(err)
	}

	rig.Eventually(t, "the empty report is counted and cleared", func() bool {
		return g.Metric("tradewind_bad_reports_total") > 0 && redis.Client().HLen(t.Context(), board).Val() == 3
	})
	for _, e := range g.Extprocs {
		if own := e.Metric("tradewind_attempts_total"); own == 0 || own == 300 {
			t.Errorf("one replica served %v of the requests", own)
		}
		rig.Eventually(t, "each replica has all 300 samples", func() bool { return e.Metric("tradewind_target_samples") == 300 })
	}
	for _, key := range redis.Client().Keys(t.Context(), "*").Val() {
		if !strings.HasPrefix(key, "tradewind:v1:{default}:") {
			t.Errorf("Redis has the key %q", key)
		}
	}
}

func TestProbesSteerTraffic(t *testing.T) {
	t.Parallel()
	a, b := rig.StartMock(t, mock.Options{Slots: 1}), rig.StartMock(t, mock.Options{})
	g := rig.Start(t, rig.Options{Config: inOrder("", a, b), Redis: testbed.StartRedis(t)})
	shareOfA := func() float64 { return g.Metric("tradewind_target_share_ratio", `backend="a"`) }

	a.Stop()
	rig.Eventually(t, "the probe finds a down", func() bool { return shareOfA() == 0 })
	if reply := g.Chat("m"); reply.Backend() != "b" || reply.Attempts() != 1 {
		t.Errorf("want b at once, got %v", reply)
	}
	a.Start()
	rig.Eventually(t, "the probe finds a up", func() bool { return shareOfA() == 1 })
	rig.Expect(t, g.Chat("m"), http.StatusOK, "a")
}
