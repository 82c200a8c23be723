package routing

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"tradewind/internal/llm"
)

// exchanger returns a function that takes one request of a tenant with limits from its pick to its end, at a steady
// pace. With shards, the targets are those of one deployment.
func exchanger(strategy Strategy, targets int, shards, stream bool) (exchange func() *Call) {
	model := &Model{Strategy: strategy, Tuning: DefaultTuning, SLO: SLO{2 * time.Second, 30 * time.Second}, Timeouts: DefaultTimeouts}
	record := &Record{Scope: "EUROPE", Attempts: 3, Backends: map[string]*Backend{}, Models: map[string]*Model{"m": model}, Tenants: map[string]*Tenant{"acme": {
		Access: Access{Scope: "EUROPE", Compliance: []string{"gdpr"}, Models: []Pattern{"gpt-*", "m"}}, Priority: Normal, Limits: Limits{1000, 1e6, 1e10},
	}}}
	for i := range targets {
		name, price := fmt.Sprint("backend-", i), float64(1+i%7)
		record.Backends[name] = &Backend{Cluster: name, Scope: "EUROPE", Compliance: []string{"gdpr"}, Endpoints: llm.AllEndpoints}
		if shards {
			record.Backends[name].Shard, record.Backends[name].Replicas, price = &Shard{Deployment: "oss", Pool: name}, 1+i%7, 1
		}
		model.Targets = append(model.Targets, &Target{BackendName: name, Weight: 1, Price: Price{Input: price, Output: 3 * price}})
	}
	record.Link()
	now := time.Now()
	router := NewRouter(func() time.Time { return now }, rand.New(rand.NewPCG(1, 2)))
	router.Load(record)
	call, outcome, sessions := new(Call), new(Outcome), uint64(0)
	exchange = func() *Call {
		sessions++
		*call = Call{Tenant: "acme", ModelName: "m", Stream: stream, PromptTokens: 250, Attempt: 1, Affinity: Affinity{sessions % 2 * sessions}}
		*outcome = Outcome{Usage: llm.Usage{Input: 250, Output: 100}}
		router.Start(call)
		if now = now.Add(10 * time.Millisecond); !stream {
			router.End(call, outcome)
			return call
		}
		outcome.FirstToken, outcome.Streamed, outcome.Started, outcome.Tenant = router.FirstToken(call), true, call.Started, "acme"
		now = now.Add(10 * time.Millisecond)
		router.Release(call)
		router.Settle(call.Target, outcome)
		return call
	}
	for range 500 {
		exchange()
	}
	return exchange
}

func TestRequestAmongAHundredTargetsAllocatesNothing(t *testing.T) {
	for _, strategy := range Strategies {
		for kind := range 4 {
			shards, stream := kind/2 == 1, kind%2 == 1
			exchange := exchanger(strategy, 100, shards, stream)
			// The count is rounded down for each run, so one run makes many requests.
			allocations := testing.AllocsPerRun(1, func() {
				for range 100 {
					exchange()
				}
			})
			if refusal := exchange().Refusal; allocations != 0 || refusal != nil {
				t.Errorf("%s with shards %t and streams %t: %v allocations, and the refusal %v", strategy, shards, stream, allocations, refusal)
			}
		}
	}
}

// BenchmarkRequest times all that the router does for a request.
func BenchmarkRequest(b *testing.B) {
	run := func(name string, strategy Strategy, shards, stream bool, sizes ...int) {
		for _, targets := range sizes {
			b.Run(fmt.Sprintf("%s/%d", name, targets), func(b *testing.B) {
				exchange := exchanger(strategy, targets, shards, stream)
				b.ReportAllocs()
				for b.Loop() {
					exchange()
				}
			})
		}
	}
	run("stream", Adaptive, false, true, 1, 3)
	run("plain", Adaptive, false, false, 1, 3)
	run("shards", Adaptive, true, false, 10, 100)
	for _, strategy := range Strategies {
		run(string(strategy), strategy, false, false, 10, 100)
	}
}
