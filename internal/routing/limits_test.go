package routing

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"tradewind/internal/llm"
)

// The largest of three backends dies when demand is 1.5 times what the other two can serve.
func TestSurvivorsAreKeptFullButNotSwamped(t *testing.T) {
	const slots, capacity = 20, 2 * 20 / 0.5
	for _, known := range []string{"declared", "by queueing", "by rejecting"} {
		for _, replicas := range []int{1, 3} {
			t.Run(fmt.Sprint(known, " ", replicas), func(t *testing.T) {
				w := newWorld(t, Score, replicas, abc, func(r *Record) {
					r.Models["m"].SLO.FirstToken = time.Second
					if known == "declared" {
						target(r, 1).MaxConcurrency, target(r, 2).MaxConcurrency = slots, slots
					}
				})
				for name, s := range w.servers {
					if s.tokens = 41; name != "a" {
						s.slots, s.rejects = slots, known == "by rejecting"
					}
				}
				kinds := []Request{{Stream: true, AskedPriority: "high"}, {Stream: true}, {Stream: true}}
				w.expectShare(w.run(time.Minute, 1.5*capacity, kinds...), "", 0, 0)

				w.servers["a"].fails, w.attempts = llm.Broken, 0
				results := w.run(time.Minute, 1.5*capacity, kinds...)
				served := slices.Concat(by(results, "b"), by(results, "c"))
				inTime := slices.DeleteFunc(slices.Clone(served), func(r result) bool { return r.waited > 2*time.Second })
				lostHigh := slices.DeleteFunc(by(results, ""), func(r result) bool { return r.priority != High })
				if used := float64(len(inTime)) / (60 * capacity); used < 0.9 || len(lostHigh) > 10 || w.attempts > len(served)*12/10 {
					t.Errorf("%.2f of capacity in time, %d of high priority lost, %d attempts for %d answers", used, len(lostHigh), w.attempts, len(served))
				}
				w.expectIdle()
			})
		}
	}
}

func TestNothingIsRefusedWithoutStrain(t *testing.T) {
	w := newWorld(t, Score, 2, justA, nil)
	w.run(time.Minute, 1)
	w.expectShare(w.run(10*time.Second, 2000, Request{}, Request{Stream: true}), "", 0, 0)

	// Slower, but no more so for being sent more.
	w.run(time.Minute, 50)
	w.servers["a"].firstToken = 5 * time.Second
	w.expectShare(w.run(time.Minute, 50), "", 0, 0)
}

func TestStallOfTheGatewayIsNotStrain(t *testing.T) {
	w := newWorld(t, Score, 1, justA, nil)
	w.run(time.Minute, 200)
	const stall = 1500 * time.Millisecond
	for i := range w.events {
		w.events[i].at = w.events[i].at.Add(stall)
	}
	w.run(stall+200*time.Millisecond, 0)
	w.expectShare(w.run(5*time.Second, 2000), "", 0, 0)
}

func TestDeclaredConcurrencyHoldsOverTheFleet(t *testing.T) {
	w := newWorld(t, Score, 3, justA, func(r *Record) { r.Backends["a"].Limits.Concurrency = 30 })
	w.run(time.Second, 0)
	results := w.run(30*time.Second, 500)
	if peak, answered := w.servers["a"].peak, len(by(results, "a")); peak > 32 || answered < 2800 {
		t.Errorf("%d at once, and %d answers of the 3100 possible", peak, answered)
	}
	for _, r := range by(results, "") {
		if r.refusal.Status != http.StatusTooManyRequests || r.refusal.RetryAfter <= 0 {
			t.Fatalf("got %+v", r.refusal)
		}
	}
	w.expectIdle()
}

func limitedTenant(limits Limits) func(*Record) {
	return func(r *Record) {
		r.Tenants = map[string]*Tenant{
			"limited": {Access: Access{Scope: Global}, Priority: Normal, Limits: limits},
			"other":   {Access: Access{Scope: Global}, Priority: Normal},
		}
	}
}

func TestRatesHoldOverTheFleet(t *testing.T) {
	for name, edit := range map[string]func(*Record){
		"tenant rpm": limitedTenant(Limits{RPM: 600}),
		// Each request is estimated at 80 tokens and turns out to use 100.
		"tenant tpm": limitedTenant(Limits{TPM: 60_000}),
		"backend rpm": func(r *Record) {
			limitedTenant(Limits{})(r)
			r.Backends["a"].Limits.RPM = 600
		},
	} {
		w := newWorld(t, Score, 3, justA, edit)
		// One minute's allowance is there from the start.
		if answered := len(by(w.run(4*time.Minute, 50, Request{Tenant: "limited", PromptTokens: 80}), "a")); answered < 2950 || answered > 3020 {
			t.Errorf("%s: %d answers, want about 3000", name, answered)
		}
	}
}

func TestRetryAfterIsTrue(t *testing.T) {
	w := newWorld(t, Score, 1, justA, limitedTenant(Limits{RPM: 2}))
	limited := Request{Tenant: "limited"}
	refused := by(w.run(time.Second, 3, limited), "")
	if len(refused) == 0 {
		t.Fatal("nothing was refused")
	}
	w.expectShare(w.run(time.Second, 10, Request{Tenant: "other"}), "", 0, 0)
	w.run(refused[0].refusal.RetryAfter-3*time.Second, 0)
	w.expectShare(w.run(2*time.Second, 0.1, limited), "", 1, 1)
	w.expectShare(w.run(2*time.Second, 0.1, limited), "a", 1, 1)
}

func TestTenantConcurrencyQueuesBriefly(t *testing.T) {
	w := newWorld(t, Score, 1, justA, limitedTenant(Limits{Concurrency: 2}))
	for range 20 {
		w.send(Request{Tenant: "limited"})
	}
	// Four rounds of 290 ms start within the second that a request waits.
	if answered := len(by(w.run(5*time.Second, 0), "a")); answered != 8 || w.servers["a"].peak != 2 {
		t.Errorf("%d answers, %d at once", answered, w.servers["a"].peak)
	}
}

func TestQueuedRequestObeysANarrowedScope(t *testing.T) {
	w := newWorld(t, Ordered, 1, justA, func(r *Record) {
		limitedTenant(Limits{})(r)
		r.Backends["a"].Scope, target(r, 0).MaxConcurrency = "US", 1
	})
	w.send(Request{Tenant: "other"})
	w.send(Request{Tenant: "other"})
	w.reload(func(r *Record) { r.Tenants["other"].Scope, r.Tenants["other"].AnyGateway = "EUROPE", true })
	if w.run(5*time.Second, 0); w.servers["a"].seen != 1 {
		t.Errorf("the US backend saw %d requests", w.servers["a"].seen)
	}
}

func TestDeadReplicasLoadExpires(t *testing.T) {
	w := newWorld(t, Score, 2, justA, nil)
	w.servers["a"].hangs = true
	w.run(time.Second, 20, Request{})
	own := w.status("a").InFlight
	if w.run(time.Second, 0); w.status("a").FleetInFlight != 20 || own == 20 {
		t.Fatalf("got %+v", w.status("a"))
	}
	w.routers = w.routers[:1]
	if w.run(2*loadLifetime, 0); w.status("a").FleetInFlight != own {
		t.Errorf("got %+v", w.status("a"))
	}
}
