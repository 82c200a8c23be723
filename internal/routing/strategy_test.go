package routing

import (
	"testing"
	"time"

	"tradewind/internal/llm"
)

func TestScoreDrawsInProportion(t *testing.T) {
	w := newWorld(t, Score, 1, abc, priced(1, 2, 3))
	w.servers["b"].firstToken, w.servers["c"].firstToken = 200*time.Millisecond, 300*time.Millisecond
	w.run(time.Minute, 1)
	// The best scores 1, the middle 0.6 and the worst only the 0.2 of its equal reliability.
	results := w.run(time.Hour, 1)
	w.expectShare(results, "a", 1/1.8-0.03, 1/1.8+0.03)
	w.expectShare(results, "b", 0.6/1.8-0.03, 0.6/1.8+0.03)
	w.expectShare(results, "c", 0.2/1.8-0.03, 0.2/1.8+0.03)
}

func TestAnswerLengthDoesNotDistortLatency(t *testing.T) {
	for _, lengths := range [][2]int64{{20, 2000}, {2000, 20}} {
		w := newWorld(t, Argmin, 1, ab, priced(1, 1))
		w.servers["a"].firstToken, w.servers["b"].firstToken = 300*time.Millisecond, 2*time.Second
		w.servers["a"].tokens, w.servers["b"].tokens = lengths[0], lengths[1]
		w.run(2*time.Minute, 2)
		w.expectShare(w.run(2*time.Minute, 2), "a", 1, 1)

		measured := w.status("a").FirstToken
		w.run(time.Minute, 2, Request{})
		if after := w.status("a").FirstToken; after != measured || measured.Round(time.Millisecond) != 300*time.Millisecond {
			t.Errorf("a's first token went from %s to %s on plain replies", measured, after)
		}
	}
}

func TestUnmeasuredTargetIsNeitherFastestNorFlooded(t *testing.T) {
	w := newWorld(t, Argmin, 1, abc, func(r *Record) { r.Backends["c"].Disabled = true })
	w.servers["b"].firstToken = time.Second
	w.run(time.Minute, 5)
	w.reload(func(r *Record) { r.Backends["c"].Disabled = false })
	w.servers["c"].hangs = true
	w.run(4*time.Second, 5)
	if seen := w.servers["c"].seen; seen > 2 {
		t.Errorf("c, with no samples, got %d of 20 requests", seen)
	}

	w.reload(priced(1, 1, 0))
	for range 200 {
		w.send(Request{Stream: true})
	}
	if seen := w.servers["c"].seen; seen != untriedLoad {
		t.Errorf("c, with no samples and the lowest price, got %d of a burst", seen)
	}
}

func TestArgminTakesTheCheapestThatIsAvailable(t *testing.T) {
	w := newWorld(t, Argmin, 1, ab, func(r *Record) {
		priced(0, 0.5)(r)
		r.Models["m"].Tuning.Latency = 0.1
	})
	w.expectShare(w.run(time.Minute, 5), "a", 1, 1)
	for range 4 {
		w.routers[0].Settle(w.status("a").Target, &Outcome{Class: llm.Busy})
	}
	w.expectShare(w.run(10*time.Second, 5), "b", 0.95, 1)
	w.run(time.Minute, 5)
	w.expectShare(w.run(time.Minute, 5), "a", 0.95, 1)
}

func TestFreeTargetFillsAndTheRestSpillsOver(t *testing.T) {
	w := newWorld(t, Argmin, 1, ab, func(r *Record) {
		priced(0, 0.5)(r)
		r.Models["m"].Tuning.Latency, target(r, 0).MaxConcurrency = 0.1, 8
	})
	results := w.run(time.Minute, 100)
	w.expectShare(results, "a", 0.26, 0.28) // Eight slots of 290 ms.
	w.expectShare(results, "", 0, 0)
}

func TestUtilityPaysMoreWhileTheSLOIsMissed(t *testing.T) {
	for slo, cheapShare := range map[time.Duration][2]float64{2 * time.Second: {0.95, 1}, 500 * time.Millisecond: {0, 0.2}} {
		w := newWorld(t, Utility, 1, ab, func(r *Record) {
			priced(1, 2)(r)
			r.Models["m"].Tuning.Price, r.Models["m"].SLO.FirstToken = 1, slo
		})
		w.servers["a"].firstToken = time.Second
		w.run(time.Minute, 2)
		w.expectShare(w.run(2*time.Minute, 2), "a", cheapShare[0], cheapShare[1])
	}
}

func TestWeightedFollowsWeights(t *testing.T) {
	w := newWorld(t, Weighted, 2, abc, func(r *Record) { target(r, 0).Weight, target(r, 2).Weight = 3, 0 })
	w.expectShare(w.run(time.Minute, 50), "a", 0.72, 0.78)
	w.servers["a"].fails, w.servers["b"].fails = llm.Broken, llm.Broken
	if w.run(10*time.Second, 50); w.servers["c"].seen > 0 {
		t.Error("a target of weight 0 was used")
	}
}

func TestOrderedPassesOverAQueueWhileTheReadingIsFresh(t *testing.T) {
	w := newWorld(t, Ordered, 1, ab, nil)
	w.routers[0].AbsorbReadings(&Readings{Backends: map[string]BackendReading{"a": {Queue: &QueueReading{Waiting: 5, Running: 8}}}})
	w.expectShare(w.run(queueLifetime, 10), "b", 1, 1)
	w.run(time.Second, 0)
	w.expectShare(w.run(queueLifetime, 10), "a", 1, 1)
}

func TestEqualTargetsSplitEvenly(t *testing.T) {
	for _, strategy := range []Strategy{Score, Argmin, Utility} {
		w := newWorld(t, strategy, 3, abc, nil)
		results := w.run(time.Minute, 50)
		for _, name := range abc {
			w.expectShare(results, name, 0.28, 0.39)
		}
		w.expectIdle()
	}
}

func TestBurstIsSpreadBeforeAnyReport(t *testing.T) {
	names := []string{"a", "b", "c", "d"}
	for _, strategy := range []Strategy{Score, Argmin, Utility} {
		w := newWorld(t, strategy, 3, names, nil)
		w.servers["a"].firstToken = 90 * time.Millisecond
		w.run(time.Minute, 20)
		w.run(time.Second, 0)
		w.run(20*time.Millisecond, 3000)
		for _, name := range names {
			if running := w.servers[name].running; running < 8 || running > 22 {
				t.Errorf("%s: %s got %d of 60", strategy, name, running)
			}
		}
	}
}
