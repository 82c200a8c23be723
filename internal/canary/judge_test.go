package canary

import (
	"strings"
	"testing"
	"time"

	"tradewind/internal/routing"
)

var slo = routing.SLO{FirstToken: time.Second, Total: time.Second}

// runToVerdict follows the default plan under 20 requests a second, with a look every 10 s.
func runToVerdict(t *testing.T, tr *traffic) Canary {
	t.Helper()
	c := Canary{ID: tr.random.Uint32(), Plan: DefaultPlan, State: Running, Since: epoch}
	counter := counterFor(c.trial())
	for now := epoch; c.State == Running; {
		if now = now.Add(10 * time.Second); now.Sub(epoch) > 2*time.Hour {
			t.Fatalf("no verdict: %+v", c)
		}
		tr.send(counter, c.trial(), 200)
		if c.judge(counter.running[c.round()], slo, now) {
			counter = counterFor(c.trial())
		}
	}
	return c
}

func TestAnEqualPolicyIsRarelyRolledBack(t *testing.T) {
	// The P95 is over the SLO, so that each of the rules has a chance to misfire.
	same := usual.with(func(b *behaviour) { b.wait = 480 * time.Millisecond })
	for _, turns := range []int{1, 10} {
		const runs = 100
		rolledBack := 0
		for seed := range uint64(runs) {
			if runToVerdict(t, newTraffic(seed, same, same, turns)).State == RolledBack {
				rolledBack++
			}
		}
		t.Logf("sessions of %d: %d of %d rolled back", turns, rolledBack, runs)
		if rolledBack > runs*3/100 {
			t.Errorf("sessions of %d: %d of %d were rolled back", turns, rolledBack, runs)
		}
	}
}

func TestVerdicts(t *testing.T) {
	slow := usual.with(func(b *behaviour) { b.wait *= 2 })
	quick := usual.with(func(b *behaviour) { b.wait /= 2 })
	dear := func(b *behaviour) { b.cost *= 1.5 }
	plain := func(b *behaviour) { b.plain = true }
	for name, c := range map[string]struct {
		old, canary behaviour
		want        State
		reason      string
	}{
		"more errors":               {usual, usual.with(func(b *behaviour) { b.errorRate = 0.05 }), RolledBack, "failed"},
		"misses the SLO":            {usual, slow, RolledBack, "P95 for first token"},
		"misses it on plain calls":  {usual.with(plain), slow.with(plain), RolledBack, "P95 for plain replies"},
		"misses it by even more":    {slow, slow.with(func(b *behaviour) { b.wait *= 2 }), RolledBack, "P95"},
		"dearer":                    {usual, usual.with(dear), RolledBack, "cost"},
		"dearer for needless speed": {usual, quick.with(dear), RolledBack, "cost"},
		"dearer and still missing":  {slow, slow.with(dear), RolledBack, "cost"},
		"dearer to hold the SLO":    {slow, usual.with(dear), Completed, ""},
		"cheaper and just within":   {quick.with(dear), usual.with(func(b *behaviour) { b.wait = 430 * time.Millisecond }), Completed, ""},
		"cheaper and slower within": {quick.with(dear), usual, Completed, ""},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(10) {
				got := runToVerdict(t, newTraffic(seed, c.old, c.canary, 1))
				if got.State != c.want || !strings.Contains(got.Reason, c.reason) {
					t.Errorf("seed %d: %s at step %d: %s", seed, got.State, got.Step, got.Reason)
				}
			}
		})
	}
}

func TestAStepNeedsItsTimeAndItsRequests(t *testing.T) {
	c := Canary{Plan: DefaultPlan, State: Running, Since: epoch}
	counter, tr := counterFor(c.trial()), newTraffic(1, usual, usual, 1)
	counts := counter.running[c.round()]
	if tr.send(counter, c.trial(), 1000); c.judge(counts, slo, epoch.Add(time.Hour)) {
		t.Fatalf("judged on about 50 requests: %+v", c)
	}
	if tr.send(counter, c.trial(), 5000); c.judge(counts, slo, epoch.Add(c.StepTime()-time.Second)) {
		t.Fatalf("judged before its time: %+v", c)
	}
	if !c.judge(counts, slo, epoch.Add(c.StepTime())) || c.Step != 1 {
		t.Fatalf("not widened: %+v", c)
	}
}

func TestGraveHarmIsNotWaitedOut(t *testing.T) {
	got := runToVerdict(t, newTraffic(1, usual, usual.with(func(b *behaviour) { b.errorRate = 0.5 }), 1))
	if got.State != RolledBack || got.Since.Sub(epoch) >= got.StepTime() {
		t.Errorf("%s after %s", got.State, got.Since.Sub(epoch))
	}
}

func TestOneBusySessionProvesNothing(t *testing.T) {
	c := Canary{Plan: DefaultPlan, State: Running, Since: epoch}
	counter := counterFor(c.trial())
	newTraffic(1, usual, usual, 1).send(counter, c.trial(), 2000)
	var busy Mark
	for key := uint64(0); busy.Arm() != NewArm; key++ {
		busy = Assign(c.trial(), key)
	}
	judgeAfter := func(requests int) bool {
		for range requests {
			counter.Finish(busy, Result{Stream: true})
		}
		return c.judge(counter.running[c.round()], slo, epoch.Add(time.Hour))
	}
	if judgeAfter(500) {
		t.Fatalf("judged on one session: %+v", c)
	}
	if !judgeAfter(5000) || c.State != RolledBack || !strings.Contains(c.Reason, "in place of 5%") {
		t.Errorf("one session has brought most of the traffic, and the canary is %s: %s", c.State, c.Reason)
	}
}
