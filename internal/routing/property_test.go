package routing

import (
	"flag"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tradewind/internal/llm"
)

func TestMain(m *testing.M) {
	// A fixed seed, unless the command line gives another.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// Whatever the strategy, the faults and the reloads, no attempt leaves its boundary and every seat comes back.
func TestBoundariesAndCountsHold(t *testing.T) {
	classes := []llm.Class{llm.Success, llm.Success, llm.Broken, llm.Busy, llm.Throttled, llm.Misconfigured, llm.NotFound}
	rapid.Check(t, func(rt *rapid.T) {
		scope, asked := rapid.SampledFrom(Scopes).Draw(rt, "scope"), rapid.SampledFrom(append(Scopes, "")).Draw(rt, "asked")
		needsGDPR := rapid.Bool().Draw(rt, "gdpr")
		w := newWorld(t, rapid.SampledFrom(Strategies).Draw(rt, "strategy"), rapid.IntRange(1, 3).Draw(rt, "replicas"), abc, func(r *Record) {
			r.Tenants = map[string]*Tenant{"t": {Access: Access{Scope: scope}, AnyGateway: true, Priority: Normal}}
			if needsGDPR {
				r.Tenants["t"].Compliance = []string{"gdpr"}
			}
			for _, name := range abc {
				r.Backends[name].Scope = rapid.SampledFrom(Scopes[:3]).Draw(rt, "backend scope")
				r.Backends[name].Compliance = rapid.SampledFrom([][]string{nil, {"gdpr"}}).Draw(rt, "compliance")
			}
		})
		ended := 0
		for range 4 {
			w.reload(func(r *Record) {
				r.Tenants["t"].Limits.Concurrency = rapid.IntRange(0, 8).Draw(rt, "tenant limit")
				for i, name := range abc {
					w.servers[name].fails = rapid.SampledFrom(classes).Draw(rt, "fault")
					r.Backends[name].Limits.Concurrency = rapid.IntRange(0, 4).Draw(rt, "backend limit")
					target(r, i).MaxConcurrency = rapid.IntRange(0, 4).Draw(rt, "target limit")
				}
			})
			ended += len(w.run(time.Second, 30, Request{Tenant: "t", AskedScope: string(asked)}, Request{Tenant: "t", AskedScope: string(asked), Stream: true}))
		}
		ended += len(w.run(10*time.Second, 0))

		for name, backend := range w.record.Backends {
			within := func(bound Scope) bool { return bound == "" || bound == Global || bound == backend.Scope }
			if allowed := within(scope) && within(asked) && (!needsGDPR || slices.Contains(backend.Compliance, "gdpr")); !allowed && w.servers[name].seen > 0 {
				rt.Fatalf("%s saw %d requests", name, w.servers[name].seen)
			}
		}
		if ended != w.requests || w.attempts > 3*w.requests {
			rt.Fatalf("%d of %d requests ended, after %d attempts", ended, w.requests, w.attempts)
		}
		for _, router := range w.routers {
			for key, q := range router.quotas {
				if q.own != 0 {
					rt.Fatalf("%s has %d in flight", key, q.own)
				}
			}
		}
		w.expectIdle()
	})
}

func TestEverySampleCountsOnce(t *testing.T) {
	w := newWorld(t, Score, 3, justA, nil)
	w.run(3*time.Second, 100)
	w.run(time.Second, 0)
	stale := map[string]*Report{"1": w.routers[1].Report()}
	w.routers[0].Absorb(stale)
	w.routers[0].Absorb(stale)
	for _, router := range w.routers {
		if samples := router.Status()[0].Samples; samples != 300 {
			t.Errorf("a replica has %d samples", samples)
		}
	}
}

func TestExactNamesWinAndLongerPatternsComeFirst(t *testing.T) {
	record := &Record{Models: map[string]*Model{"*": {}, "gpt-*": {}, "gpt-*-mini": {}, "*llama*": {}, "gpt-4-mini": {}}}
	record.Link()
	for name, want := range map[string]Pattern{
		"gpt-4-mini": "gpt-4-mini", "gpt-5-mini": "gpt-*-mini", "gpt-5": "gpt-*", "meta/llama-3": "*llama*", "other": "*", "gpt-*-mini": "gpt-*-mini",
	} {
		if model, refusal := record.ModelFor(Access{}, name); refusal != nil || model.Name != want {
			t.Errorf("%s: want %s, got %v and %v", name, want, model, refusal)
		}
	}
}
