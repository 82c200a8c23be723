package routing

import (
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"tradewind/internal/llm"
)

func explainWorld(t *testing.T, strategy Strategy) *world {
	return newWorld(t, strategy, 1, []string{"a", "b", "c"}, func(r *Record) {
		for i, target := range r.Models["m"].Targets {
			target.Price, target.Weight = Price{Input: float64(3 - i), Output: float64(3 - i)}, i+1
		}
		r.Backends["b"].Limits.RPM = 100_000
	})
}

func TestExplainForetellsThePicks(t *testing.T) {
	for _, strategy := range Strategies {
		w := explainWorld(t, strategy)
		request := Request{ModelName: "m", Stream: true, PromptTokens: 1000, Attempt: 1}
		w.run(20*time.Second, 20, request)
		explained, router, picked := w.routers[0].Explain(request, 0), w.routers[0], map[string]float64{}
		const picks = 2000
		for range picks {
			call := Call{Request: request}
			router.Start(&call)
			picked[call.Target.BackendName]++
			router.Release(&call)
		}
		for _, c := range explained.Candidates {
			if got := picked[c.Backend] / picks; math.Abs(got-c.Chance) > 0.08 || (c.Score == nil) != (strategy == Ordered) {
				t.Errorf("%s: got %.2f of the picks, after %+v", strategy, got, c)
			}
			if want := float64('d'-c.Backend[0]) * (1000 + explained.OutputTokens) / 1e6; math.Abs(c.Cost-want) > 1e-12 {
				t.Errorf("%s: want a cost of %v in %+v", strategy, want, c)
			}
		}
	}
}

func TestExplainSwaysNoPick(t *testing.T) {
	for _, strategy := range Strategies {
		var results [2][]result
		var reports [2]*Report
		for i := range results {
			w := explainWorld(t, strategy)
			w.every(time.Second, func() {
				if i == 1 {
					w.routers[0].Explain(Request{ModelName: "m", Stream: true, PromptTokens: 50_000}, 4000)
				}
			})
			results[i], reports[i] = w.run(5*time.Second, 100), w.routers[0].Report()
		}
		if len(results[0]) == 0 || !reflect.DeepEqual(results[0], results[1]) || !reflect.DeepEqual(reports[0], reports[1]) {
			t.Errorf("%s routes otherwise once it has explained", strategy)
		}
	}
}

func TestExplainSaysWhyATargetIsLeftOut(t *testing.T) {
	want := map[string]string{
		"broke": "paused: no money", "full": "full, with 1 in flight", "abroad": "outside scope EUROPE", "blind": "lacking some of [vision]",
		"small": "its context is 100 tokens", "off": "disabled by the operator", "fine": "", "standby": "only when every target of m is down",
	}
	w := newWorld(t, Ordered, 1, []string{"broke", "full", "abroad", "blind", "small", "off", "fine", "standby"}, func(r *Record) {
		for _, backend := range r.Backends {
			backend.Scope = "EUROPE"
		}
		r.Backends["abroad"].Scope, r.Backends["off"].Disabled = "US", true
		m := r.Models["m"]
		m.Targets[1].MaxConcurrency, m.Targets[3].Lacks, m.Targets[4].Context = 1, []llm.Feature{llm.Vision}, 100
		r.Models["n"] = &Model{Strategy: Ordered, Timeouts: DefaultTimeouts, Targets: m.Targets[7:]}
		m.Targets, m.Fallback = m.Targets[:7], "n"
	})
	w.servers["broke"].fails, w.servers["full"].hangs = llm.NoMoney, true
	w.run(500*time.Millisecond, 1)
	explained := w.routers[0].Explain(Request{ModelName: "m", AskedScope: "EUROPE", PromptTokens: 1000, Needs: []llm.Feature{llm.Vision}}, 0)
	if len(explained.Candidates) != len(want) {
		t.Fatalf("got %+v", explained)
	}
	for _, c := range explained.Candidates {
		excluded := c.Backend == "abroad" || c.Backend == "blind" || c.Backend == "off"
		if !strings.Contains(c.Reason, want[c.Backend]) || c.Chance != oneIf(c.Backend == "fine") || c.Excluded != excluded {
			t.Errorf("want %q in %+v", want[c.Backend], c)
		}
	}
	if e := w.routers[0].Explain(Request{ModelName: "other"}, 0); e.Refusal == nil || e.Refusal.Code != llm.CodeUnknownModel {
		t.Errorf("got %+v", e)
	}
	if e := w.routers[0].Explain(Request{ModelName: "m", AskedScope: "APAC"}, 0); e.Refusal == nil || e.Refusal.Code != llm.CodeNoBackend {
		t.Errorf("got %+v", e)
	}
}
