package routing

import (
	"testing"
	"time"

	"tradewind/internal/llm"
)

func startOnTrial(router *Router, onTrial bool) *Call {
	call := &Call{ModelName: "m", Stream: true, Attempt: 1, OnTrial: onTrial}
	router.Start(call)
	return call
}

func TestATrialChangesThePolicyAndNothingElse(t *testing.T) {
	w := newWorld(t, Ordered, 1, []string{"a", "b"}, func(r *Record) {
		m := r.Models["m"]
		m.Targets[0].Weight, m.Targets[0].MaxConcurrency, m.Targets[1].MaxConcurrency = 0, 1, 1
		m.Trial = &Trial{Policy: Policy{Weighted, DefaultTuning}}
	})
	router := w.routers[0]
	old, canary := startOnTrial(router, false), startOnTrial(router, true)
	if old.Target.BackendName != "a" || canary.Target.BackendName != "b" || canary.Target.QuotedNameFor(canary.Model) != nil {
		t.Fatalf("the old arm got %+v, and the new one %+v", old.Target, canary.Target)
	}
	next := startOnTrial(router, false)
	if next.Target != nil {
		t.Errorf("the old arm took a seat on %s, which the new arm has", next.Target.BackendName)
	}
	router.Release(next)
	router.Release(old)
	if next = startOnTrial(router, true); next.Target != nil {
		t.Errorf("the new arm went to %s, whose weight is 0", next.Target.BackendName)
	}
}

func TestEachArmSteersByItsOwnMisses(t *testing.T) {
	w := newWorld(t, Adaptive, 2, []string{"a", "b"}, func(r *Record) {
		r.Models["m"].Trial = &Trial{Policy: Policy{Adaptive, DefaultTuning}}
	})
	for range 5 {
		call := startOnTrial(w.routers[0], true)
		w.now = w.now.Add(DefaultSLO.FirstToken + time.Second)
		w.routers[0].FirstToken(call)
		w.routers[0].Settle(call.Target, &Outcome{Class: llm.Success, Streamed: true, OnTrial: true})
		w.routers[0].Release(call)
		w.share()
	}
	w.reload(func(r *Record) { r.Models["m"].Trial.Step++ })
	for i, router := range w.routers {
		model := router.record.Models["m"]
		old, canary := router.modelStateOf(model).pursuit, router.modelStateOf(model.arm(true)).pursuit
		if old.stakes != newPursuit().stakes || canary.stakes[firstTokenPart] <= old.stakes[firstTokenPart] {
			t.Errorf("replica %d has stakes of %v in the old arm and %v in the new", i, old.stakes, canary.stakes)
		}
	}
}
