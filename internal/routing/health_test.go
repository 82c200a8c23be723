package routing

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"tradewind/internal/llm"
)

func TestDeadTargetLosesItsTrafficOnEveryReplica(t *testing.T) {
	w := newWorld(t, Ordered, 3, ab, nil)
	w.run(10*time.Second, 100)
	w.servers["a"].fails = llm.Broken
	w.expectShare(w.run(500*time.Millisecond, 100), "", 0, 0)
	seen := w.servers["a"].seen
	if w.run(1400*time.Millisecond, 100); w.servers["a"].seen != seen {
		t.Errorf("a got %d requests while its breaker was open", w.servers["a"].seen-seen)
	}
}

func TestRelapseLengthensTheWait(t *testing.T) {
	w := newWorld(t, Ordered, 1, ab, nil)
	w.servers["a"].fails = llm.Broken
	var waits []time.Duration
	for seen := 0; len(waits) < 7; seen = w.servers["a"].seen {
		if w.run(100*time.Millisecond, 50); w.servers["a"].seen > seen && w.status("a").Remaining > 0 {
			waits = append(waits, w.status("a").Remaining.Round(time.Second))
		}
	}
	for i, want := range []time.Duration{2, 4, 8, 16, 32, 60, 60} {
		if waits[i] != want*time.Second {
			t.Fatalf("the waits were %v", waits)
		}
	}
}

func TestTargetStaysDeadBetweenTrials(t *testing.T) {
	w := newWorld(t, Ordered, 1, ab, nil)
	w.servers["a"].fails = llm.Broken
	w.run(2*time.Second, 10)
	for range 300 {
		if w.run(100*time.Millisecond, 10); w.status("a").Condition != Dead {
			t.Fatalf("got %+v", w.status("a"))
		}
	}
}

func TestRecoveryBeginsAtFivePercent(t *testing.T) {
	w := newWorld(t, Ordered, 2, ab, nil)
	w.run(10*time.Second, 1000)
	w.servers["a"].fails = llm.Broken
	w.run(time.Second, 1000)
	w.servers["a"].fails = llm.Success
	w.run(1500*time.Millisecond, 1000)
	w.expectShare(w.run(2*time.Second, 1000), "a", 0.04, 0.075)
	w.run(8*time.Second, 1000)
	w.expectShare(w.run(2*time.Second, 1000), "a", 0.18, 0.28)
	w.run(20*time.Second, 100)
	w.expectShare(w.run(2*time.Second, 100), "a", 1, 1)
}

func TestSoleTargetIsTriedWhateverItsState(t *testing.T) {
	for _, class := range []llm.Class{llm.Broken, llm.Busy, llm.Throttled, llm.Misconfigured} {
		w := newWorld(t, Score, 2, justA, nil)
		w.run(5*time.Second, 50)
		w.servers["a"].fails = class
		w.run(2*time.Second, 50)
		w.servers["a"].fails = llm.Success
		w.run(100*time.Millisecond, 50)
		w.expectShare(w.run(2*time.Second, 50), "a", 1, 1)
	}
}

func TestClosedConnectionIsRepeatedOnlyOnce(t *testing.T) {
	w := newWorld(t, Ordered, 1, ab, nil)
	w.routers[0].AbsorbReadings(&Readings{Backends: map[string]BackendReading{"b": {Health: &HealthReading{Problem: "refused"}}}})
	closed := Tried{Target: w.status("a").Target.ID, Class: llm.Broken, Repeatable: true}
	for want, tried := range map[string][]Tried{"a": {closed}, "b": {closed, closed}} {
		call := &Call{ModelName: "m", Attempt: len(tried) + 1, Tried: tried}
		if w.routers[0].Start(call); call.Target.BackendName != want {
			t.Errorf("after %d closed connections, the pick was %s", len(tried), call.Target.BackendName)
		}
	}
}

func TestCallersMistakesCountForNothing(t *testing.T) {
	w := newWorld(t, Ordered, 1, ab, nil)
	settle := func(class llm.Class) {
		w.routers[0].Settle(w.status("a").Target, &Outcome{Class: class, Started: w.now})
	}
	for range 50 {
		settle(llm.CallersFault)
		settle(llm.DoesNotFit)
		settle(llm.ClientLeft)
	}
	if status := w.status("a"); status.Condition != Healthy || status.Samples != 0 {
		t.Fatalf("after callers' mistakes: %+v", status)
	}
	for range failuresToOpen {
		settle(llm.Broken)
		settle(llm.CallersFault)
	}
	if status := w.status("a"); status.Condition != Dead {
		t.Errorf("mistakes between real failures hid them: %+v", status)
	}
}

func TestNotFoundPausesOneEndpoint(t *testing.T) {
	w := newWorld(t, Ordered, 2, ab, nil)
	w.routers[0].Settle(w.status("a").Target, &Outcome{Class: llm.NotFound, Endpoint: llm.Messages})
	w.run(time.Second, 0)
	w.expectShare(w.run(5*time.Second, 10, Request{Endpoint: llm.Messages}), "b", 1, 1)
	w.run(time.Second, 0)
	w.expectShare(w.run(5*time.Second, 10), "a", 1, 1)
}

func TestNewKeyEndsThePause(t *testing.T) {
	w := newWorld(t, Ordered, 2, ab, nil)
	w.servers["a"].fails = llm.Misconfigured
	w.run(100*time.Millisecond, 1)
	w.servers["a"].fails = llm.Success
	w.run(time.Second, 0)
	w.expectShare(w.run(10*time.Second, 10), "b", 1, 1)
	w.reload(func(r *Record) { r.Backends["a"].KeyVersion++ })
	w.run(time.Second, 0)
	w.expectShare(w.run(10*time.Second, 10), "a", 0.9, 1)
}

func TestThrottledEverywhereGivesTheSoonestWait(t *testing.T) {
	w := newWorld(t, Ordered, 1, ab, nil)
	w.servers["a"].fails, w.servers["a"].wait = llm.Throttled, 7*time.Second
	w.servers["b"].fails, w.servers["b"].wait = llm.Throttled, 20*time.Second
	results := w.run(300*time.Millisecond, 10)
	for _, r := range results {
		if r.refusal.Status != http.StatusTooManyRequests || r.refusal.RetryAfter.Round(time.Second) != 7*time.Second {
			t.Errorf("got %+v", r.refusal)
		}
	}
	if len(results) != 3 || w.attempts != 2 {
		t.Errorf("%d requests ended after %d attempts", len(results), w.attempts)
	}
}

func TestRetryBudgetBoundsAnOutage(t *testing.T) {
	w := newWorld(t, Score, 2, abc, nil)
	for _, s := range w.servers {
		s.fails = llm.Busy
	}
	w.run(30*time.Second, 200)
	if ratio := float64(w.attempts) / float64(w.requests); ratio > 1.12 {
		t.Errorf("%.2f attempts for each request", ratio)
	}
}

func TestHungTargetIsFoundByItsAgeingCalls(t *testing.T) {
	for _, kind := range []Request{{}, {Stream: true}} {
		w := newWorld(t, Ordered, 2, ab, nil)
		w.run(10*time.Second, 20, kind)
		w.servers["a"].hangs = true
		seen := w.servers["a"].seen
		w.every(time.Second, func() {
			w.routers[0].AbsorbReadings(&Readings{Backends: map[string]BackendReading{"a": {Health: &HealthReading{}, Queue: &QueueReading{}}}})
		})
		w.expectShare(w.run(2*time.Minute, 20, kind), "", 0, 0)
		if held := w.servers["a"].seen - seen; held > 50 {
			t.Errorf("the hung target was sent %d requests", held)
		}
		w.run(15*time.Second, 0)
		w.expectIdle()
	}
}

// Relapses have earned b a long wait, which must not keep requests on a target that has since hung.
func TestAMendedTargetIsTriedEarlyWhenTheRestHang(t *testing.T) {
	for _, strategy := range []Strategy{Ordered, Adaptive} {
		w := newWorld(t, strategy, 2, []string{"b", "a"}, nil)
		w.servers["b"].fails = llm.Broken
		w.run(70*time.Second, 20, Request{}, Request{Stream: true})
		for _, router := range w.routers {
			breaker := &router.byIndex[0].breaker
			breaker.relapses, breaker.reopens = 8, w.now.Add(longestOpen)
		}
		w.servers["b"].fails, w.servers["a"].hangs = llm.Success, true
		seen := w.servers["a"].seen
		w.expectShare(w.run(30*time.Second, 20, Request{}, Request{Stream: true}), "", 0, 0)
		if held := w.servers["a"].seen - seen; held > 60 {
			t.Errorf("%s sent the hung target %d requests", strategy, held)
		}
	}
}

func TestLongThoughtIsNotAHang(t *testing.T) {
	w := newWorld(t, Ordered, 1, ab, nil)
	w.run(10*time.Second, 20, Request{})
	w.run(time.Second, 0)
	w.servers["a"].firstToken = 90 * time.Second
	for range silentCalls - 1 {
		w.send(Request{})
	}
	w.expectShare(w.run(2*time.Minute, 0), "a", 1, 1)

	// Many at once do look like a hang, and still get their answers.
	w = newWorld(t, Ordered, 1, ab, nil)
	w.run(10*time.Second, 20, Request{}, Request{Stream: true})
	w.run(time.Second, 0)
	w.servers["a"].firstToken, w.servers["b"].firstToken = 90*time.Second, 90*time.Second
	results := append(w.run(time.Minute, 1, Request{}, Request{Stream: true}), w.run(3*time.Minute, 0)...)
	if w.expectShare(results, "", 0, 0); len(results) != 60 {
		t.Errorf("%d of 60 were answered", len(results))
	}
}

func TestFailedProbeOnlyRanksLast(t *testing.T) {
	w := newWorld(t, Ordered, 1, ab, nil)
	w.routers[0].AbsorbReadings(&Readings{Backends: map[string]BackendReading{"a": {Health: &HealthReading{Problem: "refused"}}}})
	w.expectShare(w.run(time.Second, 10), "b", 1, 1)
	w.servers["b"].fails = llm.Broken
	w.expectShare(w.run(5*time.Second, 10), "", 0, 0)
}

func TestFallbackModelAnswersOnlyWhenAllAreDown(t *testing.T) {
	w := newWorld(t, Ordered, 1, abc, func(r *Record) {
		m := r.Models["m"]
		small := *m
		small.Targets, m.Targets, m.Fallback = m.Targets[2:], m.Targets[:2], "small"
		r.Models["small"] = &small
		r.Tenants = map[string]*Tenant{
			"any":  {Access: Access{Scope: Global}, Priority: Normal},
			"only": {Access: Access{Scope: Global, Models: []Pattern{"m"}}, Priority: Normal},
		}
		target(r, 0).MaxConcurrency, target(r, 1).MaxConcurrency = 1, 1
	})
	w.expectShare(w.run(5*time.Second, 50, Request{Tenant: "any"}), "c", 0, 0)
	w.run(5*time.Second, 0)
	w.servers["a"].fails, w.servers["b"].fails = llm.Broken, llm.Broken
	w.expectShare(w.run(10*time.Second, 5, Request{Tenant: "any"}), "c", 1, 1)
	w.run(time.Second, 0)
	w.expectShare(w.run(10*time.Second, 5, Request{Tenant: "only"}), "", 1, 1)
}

func TestContextAndLacks(t *testing.T) {
	w := newWorld(t, Ordered, 1, abc, func(r *Record) {
		target(r, 0).Context, target(r, 1).Context = 1000, 1000
		target(r, 0).Lacks, target(r, 2).Lacks = []llm.Feature{llm.Vision}, []llm.Feature{llm.Vision, llm.Tools}
		target(r, 1).Lacks = []llm.Feature{llm.Tools}
	})
	one := func(req Request) result {
		w.send(req)
		return w.run(time.Second, 0)[0]
	}
	if got := one(Request{PromptTokens: 2000}).backend + one(Request{Needs: []llm.Feature{llm.Vision}}).backend; got != "cb" {
		t.Errorf("a long prompt and an image went to %q", got)
	}
	if r := one(Request{Needs: []llm.Feature{llm.Vision, llm.Tools}}).refusal; r.Status != http.StatusBadRequest || !strings.Contains(r.Message, "vision") {
		t.Errorf("got %+v", r)
	}
	w.servers["a"].fails = llm.DoesNotFit
	if got := one(Request{PromptTokens: 900}).backend; got != "c" {
		t.Errorf("a prompt that did not fit went on to %q", got)
	}
}
