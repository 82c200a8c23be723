package routing

import (
	"math/rand/v2"
	"testing"
	"time"

	"tradewind/internal/llm"
)

func TestTransferColdStartsAndHoursCountInThePick(t *testing.T) {
	for _, strategy := range []Strategy{Adaptive, Argmin} {
		t.Run(string(strategy), func(t *testing.T) { testWholePriceCounts(t, strategy) })
	}
}

func testWholePriceCounts(t *testing.T, strategy Strategy) {
	now := time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	// Its rival, b, costs $0.01 a request.
	routerWith := func(a Target) *Router {
		a.BackendName = "a"
		backend := func() *Backend { return &Backend{Cluster: "c", Scope: Global, Endpoints: llm.AllEndpoints} }
		record := &Record{Attempts: 1, Backends: map[string]*Backend{"a": backend(), "b": backend()}, Models: map[string]*Model{"m": {
			Strategy: strategy, Tuning: Tuning{Price: 1}, Timeouts: DefaultTimeouts,
			Targets: []*Target{&a, {BackendName: "b", Price: Price{Request: 0.01}}},
		}}}
		record.Link()
		router := NewRouter(func() time.Time { return now }, rand.New(rand.NewPCG(1, 1)))
		router.Load(record)
		return router
	}
	expectPick := func(what string, router *Router, prompt float64, want string) {
		t.Helper()
		call := &Call{ModelName: "m", Attempt: 1, PromptTokens: prompt}
		if router.Start(call); call.Target == nil || call.Target.BackendName != want {
			t.Errorf("%s: want %s, got %+v", what, want, call)
		}
		router.Release(call)
	}

	far := routerWith(Target{Price: Price{Transfer: 10}})
	expectPick("a small prompt", far, 1000, "a")
	expectPick("a large prompt", far, 1_000_000, "b")

	sleepy := routerWith(Target{Price: Price{ColdStart: 1, ColdAfter: time.Minute}})
	expectPick("never used", sleepy, 1, "b")
	sleepy.Release(sleepy.Occupy(sleepy.record.Models["m"].Targets[0], ""))
	expectPick("just used", sleepy, 1, "a")
	now = now.Add(2 * time.Minute)
	expectPick("idle again", sleepy, 1, "b")

	nightly := routerWith(Target{Price: Price{Request: 1}, TimedPrices: []TimedPrice{{Hours: Hours{From: 22 * time.Hour, To: time.Hour}}}})
	expectPick("by day", nightly, 1, "b")
	now = now.Add(12 * time.Hour)
	expectPick("by night", nightly, 1, "a")
}
