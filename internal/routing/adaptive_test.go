package routing

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"tradewind/internal/llm"
)

func shareWithin(results []result, slo time.Duration) float64 {
	met := 0.0
	for _, r := range results {
		met += oneIf(r.refusal == nil && r.waited <= slo)
	}
	return met / float64(len(results))
}

func TestAdaptiveFindsAnUndeclaredCapacity(t *testing.T) {
	for _, kind := range []Request{{Stream: true, PromptTokens: 100}, {PromptTokens: 100}} {
		w := newWorld(t, Adaptive, 2, ab, func(r *Record) {
			priced(0, 1)(r)
			r.Models["m"].SLO.FirstToken = time.Second
		})
		// Eight slots of a second each serve 8 of the 20 requests a second.
		w.servers["a"].slots, w.servers["a"].tokens, w.servers["b"].tokens = 8, 91, 91
		cold := w.run(20*time.Second, 20, kind)
		warm := w.run(10*time.Second, 20, kind)
		w.expectShare(warm, "a", 0.9*0.4, 0.42)
		// Plain replies say nothing until the first has ended, and the SLO on first tokens is not theirs.
		if met := shareWithin(append(cold, warm...), time.Second); kind.Stream && met < 0.95 {
			t.Errorf("from cold, %.3f began within the SLO", met)
		}
		if met := shareWithin(w.run(5*time.Minute, 20, kind), time.Second); met < 0.95 {
			t.Errorf("stream %t: later, %.3f began within the SLO", kind.Stream, met)
		}
		w.expectIdle()
		for _, router := range w.routers {
			if backlog := router.byIndex[0].outlook; backlog.own != (Backlog{}) || backlog.peers != (Backlog{}) {
				t.Errorf("an idle target has a backlog of %v and %v", backlog.own, backlog.peers)
			}
		}
	}
}

func TestAdaptiveLeavesASlowTargetAndComesBack(t *testing.T) {
	w := newWorld(t, Adaptive, 2, ab, priced(1, 2))
	w.expectShare(w.run(time.Minute, 20), "a", 0.95, 1)
	w.servers["a"].firstToken = 3 * time.Second
	if met := shareWithin(w.run(3*time.Minute, 20), DefaultSLO.FirstToken); met < 0.95 {
		t.Errorf("%.3f met the SLO while a was slow", met)
	}
	w.servers["a"].firstToken = 100 * time.Millisecond
	w.run(time.Minute, 20)
	w.expectShare(w.run(time.Minute, 20), "a", 0.95, 1)
}

func TestAdaptiveHoldsTheTotal(t *testing.T) {
	for _, kind := range []Request{{Stream: true}, {}} {
		for total, cheapShare := range map[time.Duration][2]float64{3 * time.Second: {0, 0.05}, time.Minute: {0.95, 1}} {
			w := newWorld(t, Adaptive, 1, ab, func(r *Record) {
				priced(1, 2)(r)
				r.Models["m"].SLO.Total = total
			})
			w.servers["a"].perToken, w.servers["a"].tokens, w.servers["b"].tokens = 50*time.Millisecond, 100, 100
			w.run(time.Minute, 10, kind)
			w.expectShare(w.run(5*time.Minute, 10, kind), "a", cheapShare[0], cheapShare[1])
		}
	}
}

func TestAdaptiveTakesTheQuickestUnderAnImpossibleSLO(t *testing.T) {
	w := newWorld(t, Adaptive, 1, ab, func(r *Record) {
		priced(1, 2)(r)
		r.Models["m"].SLO.FirstToken = 50 * time.Millisecond
	})
	w.servers["a"].firstToken = time.Second
	w.expectShare(w.run(time.Minute, 20), "b", 0.9, 1)
}

func TestThriftLeansToTheCheaper(t *testing.T) {
	for _, strategy := range []Strategy{Adaptive, Utility} {
		w := newWorld(t, strategy, 1, ab, func(r *Record) {
			priced(1, 1.1)(r)
			r.Models["m"].Tuning.Price = 0.2
		})
		w.servers["a"].firstToken = map[Strategy]time.Duration{Adaptive: 2100, Utility: 1000}[strategy] * time.Millisecond
		w.run(time.Minute, 5)
		w.expectShare(w.run(time.Minute, 5), "a", 0, 0.1)
		w.expectShare(w.run(5*time.Second, 5, Request{Stream: true, Thrift: 1000}), "a", 0.6, 1)
	}
}

func TestNewcomerStartsFromTheFleetsStakes(t *testing.T) {
	w := newWorld(t, Adaptive, 2, ab, priced(1, 2))
	w.run(time.Minute, 20)
	w.routers[1] = NewRouter(func() time.Time { return w.now }, rand.New(rand.NewPCG(2, 2)))
	w.reload(nil)
	w.run(time.Second, 0)
	veteran, newcomer := w.routers[0].models["m"].pursuit.stakes[firstTokenPart], w.routers[1].models["m"].pursuit.stakes[firstTokenPart]
	if veteran > firstStake/4 || math.Abs(newcomer/veteran-1) > 0.05 {
		t.Errorf("the stakes are %.2f and %.2f, from %v at first", veteran, newcomer, firstStake)
	}
}

func TestTargetThatAnotherRegionKeepsBusyIsStillTried(t *testing.T) {
	w := newWorld(t, Adaptive, 1, ab, priced(2, 1))
	w.reload(func(r *Record) { r.Backends["b"].Disabled = true })
	w.run(10*time.Second, 5)
	w.reload(func(r *Record) { r.Backends["b"].Disabled = false })
	far := &TargetReport{Cluster: "b", InFlight: 50, Outlook: OutlookReport{Running: 50}}
	sequence := uint64(0)
	w.every(TickInterval, func() {
		sequence++
		w.routers[0].Absorb(map[string]*Report{"far": {Region: "far", Sequence: sequence, Targets: map[string]*TargetReport{TargetID("m", "b", ""): far}}})
	})
	w.run(TickInterval+time.Millisecond, 0)
	w.expectShare(w.run(time.Minute, 5), "b", 0.9, 1)
}

func TestAbsurdBacklogIsRejected(t *testing.T) {
	for _, account := range []OutlookReport{{Backlog: Backlog{Tokens: 1e300}}, {Backlog: Backlog{Requests: -1}}, {Running: 1e300}} {
		if (&Report{Format: ReportFormat, Targets: map[string]*TargetReport{"t": {Outlook: account}}}).Validate() == nil {
			t.Errorf("%+v was accepted", account)
		}
	}
}

func TestAdaptivePickAllocatesNothing(t *testing.T) {
	w := newWorld(t, Adaptive, 1, abc, priced(1, 2, 3))
	router, call, outcome, prompt := w.routers[0], new(Call), new(Outcome), make([]byte, 10_000)
	allocations := testing.AllocsPerRun(100, func() {
		*call = Call{ModelName: "m", Attempt: 1, PromptTokens: 2500, Affinity: PromptAffinity("t", prompt)}
		router.Start(call)
		router.End(call, outcome)
	})
	if allocations > 0 || call.Target == nil {
		t.Errorf("a pick made %v allocations, and took %v", allocations, call.Target)
	}
}

// conversations counts, for each of 60, the backends that its turns went to. All share a long system prompt.
func conversations(w *world) (backends []map[string]int) {
	system := bytes.Repeat([]byte("Be brief. "), 300)
	for user := range 60 {
		backends = append(backends, map[string]int{})
		for turn := range 4 {
			history := bytes.Repeat(fmt.Appendf(nil, "I am %03d. ", user), 200*(turn+1))
			w.send(Request{Stream: true, PromptTokens: 1500, Affinity: PromptAffinity("", system, history)})
			for _, r := range w.run(time.Second, 0) {
				backends[user][r.backend]++
			}
		}
	}
	return backends
}

func TestConversationsKeepToOneTargetUntilItFails(t *testing.T) {
	w := newWorld(t, Adaptive, 3, abc, func(r *Record) {
		for i := range abc {
			target(r, i).Price = Price{Input: 1, Cached: 0.1, Output: 1}
		}
	})
	conversations(w)
	together, homes := 0, map[string]int{}
	for _, backends := range conversations(w) {
		for name, turns := range backends {
			if turns == 4 {
				together++
				homes[name]++
			}
		}
	}
	if together < 55 || min(homes["a"], homes["b"], homes["c"]) < 10 {
		t.Errorf("%d of 60 conversations kept to one backend: %v", together, homes)
	}

	w.servers["a"].fails = llm.Broken
	for user, backends := range conversations(w) {
		if backends["b"]+backends["c"] != 4 {
			t.Errorf("conversation %d went to %v", user, backends)
		}
	}
}

func TestAffinityYieldsToLoad(t *testing.T) {
	w := newWorld(t, Adaptive, 2, ab, priced(1, 1))
	w.servers["a"].slots, w.servers["b"].slots = 4, 4
	// Each backend can serve 13.8 requests a second.
	results := w.run(2*time.Minute, 20, Request{Stream: true, PromptTokens: 1000, Affinity: SessionAffinity("", "one")})
	if met := shareWithin(results, DefaultSLO.FirstToken); met < 0.95 {
		t.Errorf("%.3f met the SLO", met)
	}
}

func TestAffinityDependsOnTenantAndPrefixAlone(t *testing.T) {
	prompt := bytes.Repeat([]byte("0123456789"), 1000)
	whole := PromptAffinity("t", prompt)
	short := PromptAffinity("t", prompt[:7], nil, prompt[7:5000])
	if whole[2] == 0 || whole[3] != 0 || short != (Affinity{whole[0], whole[1]}) || PromptAffinity("t", prompt[:2000]) != (Affinity{}) {
		t.Errorf("10,000 bytes gave %x, and 5,000 gave %x", whole, short)
	}
	if PromptAffinity("u", prompt)[0] == whole[0] || SessionAffinity("t", "s") == SessionAffinity("u", "s") {
		t.Error("two tenants share a key")
	}
}
