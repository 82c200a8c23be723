package fleet

import (
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"tradewind/internal/placement"
)

var fourPools = []string{"va virginia 4 1", "ia iowa 4 2", "or oregon 4 3", "tx texas 4 4", "fr frankfurt 8 1"}

// simulate runs a test on a fake clock, with one xds replica that has reached the first plan.
func simulate(t *testing.T, text string, first tally, test func(t *testing.T, w *world, n *node)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, text)
		n := w.start(t.TempDir())
		n.settle(first, 0)
		test(t, w, n)
	})
}

func TestAPlanIsStartedOnceAndThenLeftAlone(t *testing.T) {
	want := tally{"oss@va": 4, "oss@ia": 4}
	simulate(t, pools(commands, fourPools...)+oss(8, "scope: US"), want, func(t *testing.T, w *world, n *node) {
		w.expectCalm(time.Minute)
		report := n.report()
		if d := report.Deployments[0]; w.starts != 8 || d.Counts != (Counts{Planned: 8, Ready: 8}) || report.HourlyPrice != 4*8*1+4*8*2 {
			t.Errorf("after %d starts: %+v", w.starts, report)
		}
		current, _, err := Running(n.folder)
		if err != nil || !maps.Equal(current["oss"], map[string]int{"va": 4, "ia": 4}) {
			t.Errorf("the state folder says %v (error %v)", current, err)
		}
	})
}

func TestAMoveStartsThenShiftsThenDrainsThenStops(t *testing.T) {
	simulate(t, pools(commands, "va virginia 2 1", "ia iowa 2 5")+oss(2, "spread: 1"), tally{"oss@va": 2}, func(_ *testing.T, w *world, n *node) {
		w.each("va", func(m *machine) { m.busyUntil = time.Now().Add(80 * time.Second) })
		w.edit(pools(commands, "va virginia 2 9", "ia iowa 2 5") + oss(2, "spread: 1"))
		n.settle(tally{"oss@ia": 2}, 2)
		n.expectEvent("of oss in va are stopping: it has drained")
	})
}

func TestAReplicaThatReportsNoLoadGetsTheWholeDrainTimeout(t *testing.T) {
	simulate(t, pools(commands, "va virginia 1 1")+oss(1, ""), tally{"oss@va": 1}, func(_ *testing.T, w *world, n *node) {
		w.each("va", func(m *machine) { m.mute, m.busyUntil = true, time.Now().Add(119*time.Second) })
		w.edit(pools(commands, "va virginia 1 1") + oss(0, ""))
		n.settle(tally{}, 0)
		n.expectEvent("it was given 2m0s to drain")
	})
}

func TestADrainingReplicaIsTakenBack(t *testing.T) {
	simulate(t, pools(commands, "va virginia 2 1")+oss(2, ""), tally{"oss@va": 2}, func(t *testing.T, w *world, n *node) {
		w.each("va", func(m *machine) { m.busyUntil = time.Now().Add(time.Hour) })
		w.edit(pools(commands, "va virginia 2 1") + oss(1, ""))
		n.await("a drain", func() bool { return n.serving()["oss@va"] == 1 })
		w.edit(pools(commands, "va virginia 2 1") + oss(2, ""))
		if n.settle(tally{"oss@va": 2}, 1); w.starts != 2 {
			t.Errorf("%d starts", w.starts)
		}
	})
}

func TestALostPoolAndAStuckOneAreReplacedWithinScope(t *testing.T) {
	text := pools(commands, fourPools...) + oss(8, "scope: US") + "placement: {quota: {gpus: 64}}"
	simulate(t, text, tally{"oss@va": 4, "oss@ia": 4}, func(t *testing.T, w *world, n *node) {
		w.with(func() { w.down["va"], w.stuck["or"] = true, true })
		n.await("the move", func() bool { return maps.Equal(n.serving(), tally{"oss@ia": 4, "oss@tx": 4}) })
		n.expectEvent("4 replicas of oss in va are failing: each does not answer")
		n.expectEvent("it was not ready in 30s")
		n.expectEvent("failing to stop, and may still be paid for")
		if _, caps, _ := Running(n.folder); !maps.Equal(caps["oss"], map[string]int{"va": 0, "or": 0}) {
			t.Errorf("the caps are %v", caps)
		}

		w.with(func() { w.down["va"] = false })
		n.settle(tally{"oss@ia": 4, "oss@tx": 4}, 8)
		w.expectCalm(3 * time.Minute)
		// The quota leaves no room for a ninth replica, so they go back one by one once the ban ends.
		time.Sleep(time.Minute)
		n.settle(tally{"oss@va": 4, "oss@ia": 4}, 7)
	})
}

func TestAPoolThatKeepsFailingIsTriedLessOftenAndCostsNoService(t *testing.T) {
	simulate(t, pools(commands, "va virginia 1 9", "ia iowa 1 5")+oss(1, ""), tally{"oss@ia": 1}, func(t *testing.T, w *world, n *node) {
		w.with(func() { w.stuck["va"] = true })
		w.edit(pools(commands, "va virginia 1 1", "ia iowa 1 5") + oss(1, ""))
		// It is tried at once, and after 5 and 10 more minutes.
		for range 20 * 12 {
			if time.Sleep(5 * time.Second); n.serving()["oss@ia"] != 1 {
				t.Fatal(n.story())
			}
		}
		if n.settle(tally{"oss@ia": 1}, 1); w.starts != 1+3 {
			t.Errorf("%d starts\n%s", w.starts, n.story())
		}
	})
}

func TestWithNowhereElseADeadReplicaIsRestartedInPlace(t *testing.T) {
	simulate(t, pools(commands, "va virginia 1 1")+oss(1, ""), tally{"oss@va": 1}, func(t *testing.T, w *world, n *node) {
		w.each("va", func(m *machine) { m.dead = true })
		n.expectEvent("1 replica of oss in va is failing: m1.test:8000 does not answer")
		n.expectEvent(placement.ResourceExhausted)
		n.await("a new replica", func() bool { return n.serves("m2.test:8000") })
		if w.mostAtOnce != 1 {
			t.Errorf("%d ran at once in a pool for one", w.mostAtOnce)
		}
	})
}

func TestWhenNothingAnswersNothingIsWithdrawn(t *testing.T) {
	want := tally{"oss@va": 2}
	simulate(t, pools(commands, "va virginia 2 1")+oss(2, ""), want, func(t *testing.T, w *world, n *node) {
		w.with(func() { w.down["va"] = true })
		n.expectEvent("lost")
		w.with(func() { w.down["va"] = false })
		n.await("recovery", func() bool { return n.report().Deployments[0].Counts == Counts{Planned: 2, Ready: 2} })
		if n.settle(want, 2); w.stops != 0 {
			t.Errorf("%d were stopped\n%s", w.stops, n.story())
		}
	})
}

func TestAnUnreachableDriverKeepsTheReplicasThatAnswer(t *testing.T) {
	rows := []string{"va virginia 4 1", "ia iowa 4 2"}
	simulate(t, pools(listedCommands, rows...)+oss(2, "spread: 1"), tally{"oss@va": 2}, func(_ *testing.T, w *world, n *node) {
		w.with(func() { w.unlisted["va"] = true })
		w.edit(pools(listedCommands, rows...) + oss(3, "spread: 1"))
		n.settle(tally{"oss@va": 2, "oss@ia": 1}, 2)
		n.expectEvent("Pool va can't be reached")
		w.expectCalm(time.Minute)
	})
}

func TestWhatLeavesTheConfigIsStopped(t *testing.T) {
	simulate(t, pools(commands, "va virginia 2 1", "ia iowa 2 2")+oss(2, "spread: 1"), tally{"oss@va": 2}, func(_ *testing.T, w *world, n *node) {
		n.crash()
		w.edit(pools(commands, "ia iowa 2 2") + oss(2, "spread: 1"))
		n = w.start(n.folder)
		n.settle(tally{"oss@ia": 2}, 2)
		w.edit("")
		n.settle(tally{}, 0)
		n.await("an empty plan", func() bool { return len(n.report().Deployments) == 0 })
	})
}

func TestAPoolsNewRegionDoesNotRelabelItsReplicas(t *testing.T) {
	simulate(t, pools(commands, "p virginia 1 1")+oss(1, ""), tally{"oss@p": 1}, func(t *testing.T, w *world, n *node) {
		w.edit(pools(commands, "p frankfurt 1 1") + oss(1, ""))
		n.await("a new replica", func() bool {
			for _, s := range *n.shards.Load() {
				if s.Region == "frankfurt" && slices.Contains(s.Addresses, "m1.test:8000") {
					t.Fatal("the old replica is said to be in the new region")
				}
			}
			return n.serves("m2.test:8000")
		})
	})
}

func TestTwoDeploymentsSwapFullPools(t *testing.T) {
	text := func(a, b string) string {
		return pools(commands, "va virginia 3 1", "ia iowa 3 1") + "deployments:\n" +
			"  a: {replicas: 3, accelerators: {H100: 8}, regions: " + a + "}\n  c: {replicas: 3, accelerators: {H100: 8}, regions: " + b + "}"
	}
	simulate(t, text("virginia", "iowa"), tally{"a@va": 3, "c@ia": 3}, func(t *testing.T, w *world, n *node) {
		w.edit(text("iowa", "virginia"))
		if n.settle(tally{"a@ia": 3, "c@va": 3}, 4); w.mostAtOnce != 6 {
			t.Errorf("%d ran at once in pools for six", w.mostAtOnce)
		}
	})
}

func TestALowerPriceIsNotWorthTheLastReplica(t *testing.T) {
	const rest = "placement: {quota: {gpus: 8}}\n"
	simulate(t, pools(commands, "va virginia 1 1", "ia iowa 1 2")+oss(1, "")+rest, tally{"oss@va": 1}, func(_ *testing.T, w *world, _ *node) {
		w.edit(pools(commands, "va virginia 1 9", "ia iowa 1 2") + oss(1, "") + rest)
		w.expectCalm(time.Minute)
	})
}
