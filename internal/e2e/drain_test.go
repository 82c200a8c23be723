package e2e

import (
	"net/http"
	"testing"
	"time"

	"tradewind/internal/mock"
	"tradewind/internal/overrides"
	"tradewind/internal/rig"
	"tradewind/internal/routing"
	"tradewind/internal/testbed"
)

func TestDrainPausesForItsReceiverAndOutlastsRestarts(t *testing.T) {
	t.Parallel()
	a, b := startPausing(t), rig.StartMock(t, mock.Options{})
	redis := testbed.StartRedis(t)
	g := rig.Start(t, rig.Options{Config: inOrder("", a.Backend, b), Redis: redis})
	target := func(backend string) (condition routing.Condition, reason string, moved float64) {
		s := targetIn(fleetAt(t, g.Admin), "m", backend)
		return s.Condition, s.Reason, s.Moved
	}
	checkpoint := func() float64 {
		fleet := fleetAt(t, g.Admin)
		o, _ := fleet.Override(overrides.Drain, "a")
		return o.Drain.Moved
	}

	// Each failure is followed by an answer, so b is degraded and never dead.
	b.SetFault(mock.Fault{Kind: mock.FaultStatus, Status: http.StatusInternalServerError, Rate: 0.5})
	const perSecond = 0.1
	began := time.Now()
	g.CLI("drain", "a", "--rate", "600%")
	rig.Eventually(t, "a step is checkpointed", func() bool { return checkpoint() > 0 })
	if _, _, moved := target("a"); moved > perSecond*(time.Since(began).Seconds()+0.5) {
		t.Errorf("%v has moved after %v, which is ahead of the rate", moved, time.Since(began))
	}

	stopCalling := keepCalling(t, g.Client)
	waiting := g.StartCLI("drain", "a", "--wait")
	waiting.AwaitOutput("paused on m: no other backend can take more")
	_, _, paused := target("a")
	received := g.Metric("tradewind_attempts_total", `backend="b"`)
	for since := time.Now(); time.Since(since) < time.Second; time.Sleep(100 * time.Millisecond) {
		if condition, _, moved := target("a"); condition != routing.Draining || moved > paused+perSecond/2 {
			t.Fatalf("a was paused at %v, and is now %s at %v", paused, condition, moved)
		}
	}
	if g.Metric("tradewind_attempts_total", `backend="b"`) == received {
		t.Error("what has moved did not go to b")
	}
	stopCalling()
	b.SetFault(mock.Fault{})

	// The rate is cut to almost nothing, so what the new extproc reports can only have come from the checkpoint.
	g.CLI("drain", "a", "--rate", "0.001%")
	saved := checkpoint()
	g.KillExtprocs()
	g.XDS.Kill()
	if err := redis.Client().FlushAll(t.Context()).Err(); err != nil {
		t.Fatal(err)
	}
	g.XDS.Start()
	g.Extprocs[0].Start()
	g.Envoy.AwaitExtprocs(1)
	if share := g.Metric("tradewind_target_share_ratio", `backend="a"`); share > 1-saved {
		t.Errorf("a has a share of %v after a checkpoint at %v", share, saved)
	}

	g.CLI("disable", "b")
	rig.Eventually(t, "b is out", func() bool { return g.Metric("tradewind_target_share_ratio", `backend="b"`) == 0 })
	finish := a.openStream(t, g.Client)
	g.CLI("enable", "b")
	g.CLI("drain", "a", "--rate", "6000%")
	waiting.AwaitOutput("100% moved, 1 in flight\n")
	awaitServedBy(t, g, "m", "b")
	finish()
	if code := waiting.Wait(); code != 0 {
		t.Errorf("exit code %d", code)
	}
	t.Log("\n" + waiting.Output.String())
	expectWords(t, waiting.Output.String(), "(b is degraded)", "a is drained, and nothing is in flight")

	// Not even a retry of the fallback's goes to a drained backend.
	g.KillExtprocs()
	b.Stop()
	if reply := g.Chat("m"); reply.Status == http.StatusOK {
		t.Errorf("got %v", reply)
	}
	g.CLI("enable", "a")
	rig.Eventually(t, "a serves again", func() bool { return g.Chat("m").Backend() == "a" })
}
