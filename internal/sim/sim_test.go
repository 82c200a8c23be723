package sim

import (
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
)

// pair has a shard "a" at $1 a million tokens and a provider "b" at $2, and sends ten requests a second for 100 s.
func pair(strategy routing.Strategy) *Setup {
	model := &routing.Model{Strategy: strategy, Tuning: routing.DefaultTuning, SLO: routing.DefaultSLO, Timeouts: routing.DefaultTimeouts}
	record := &routing.Record{Scope: routing.Global, Attempts: 3, Backends: map[string]*routing.Backend{}, Models: map[string]*routing.Model{"m": model}}
	for i, name := range []string{"a", "b"} {
		price := float64(i + 1)
		record.Backends[name] = &routing.Backend{Cluster: name, Scope: routing.Global, Endpoints: llm.AllEndpoints}
		model.Targets = append(model.Targets, &routing.Target{BackendName: name, Weight: 1, Price: routing.Price{Input: price, Output: price}})
	}
	record.Link()
	setup := &Setup{
		Record: record, Model: "m", Gateways: []string{"east", "east"}, Step: 10 * time.Second,
		RoundTrips: RoundTrips{{"west", "east"}: 60 * time.Millisecond},
		Backends: map[string]Backend{
			"a": {Region: "west", Slots: 20, PrefillRate: 20_000, TokenTime: 10 * time.Millisecond, CacheTokens: 1 << 20},
			"b": {Region: "east", Timings: []Timing{{300 * time.Millisecond, 5 * time.Millisecond}}},
		},
	}
	for i := range 1000 {
		setup.Requests = append(setup.Requests, Request{At: time.Duration(i) * 100 * time.Millisecond, Prompt: 900, Output: 100})
	}
	return setup
}

func mustRun(t *testing.T, setup *Setup) *Result {
	t.Helper()
	result, err := Run(setup)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func expectNear(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s is %.4f, want %.4f", what, got, want)
	}
}

func TestFiguresMatchThoseWorkedOutOnPaper(t *testing.T) {
	setup := pair(routing.Ordered)
	setup.WarmUp = 10 * time.Second
	result := mustRun(t, setup)
	expectNear(t, "cost", result.Cost, 0.9, 1e-9)
	expectNear(t, "first token", result.FirstToken.P95.Seconds(), 0.060+0.045+0.010, 1e-6)
	expectNear(t, "total", result.Total.P50.Seconds(), 0.115+0.99, 1e-6)
	expectNear(t, "busy", result.Targets[0].Busy, 10*1.045/20, 0.01)
	if result.Requests != 900 || result.Wasted != 0 || !result.HoldsSLO() || len(result.Timeline) != 10 {
		t.Errorf("got %+v", result)
	}
}

func TestSeedDecidesTheResult(t *testing.T) {
	setup := pair(routing.Score)
	setup.Gateways = []string{"east", "east", "east", "west"}
	setup.Requests = Synthetic{Length: time.Minute, PerSecond: 20, PlainShare: 0.3, Turns: 3, Burstiness: 0.5}.Generate()
	first := mustRun(t, setup)
	if !reflect.DeepEqual(first, mustRun(t, setup)) {
		t.Error("one seed gave two results")
	}
	if setup.Seed++; reflect.DeepEqual(first, mustRun(t, setup)) {
		t.Error("two seeds gave one result")
	}
}

func TestFaultsMoveTrafficAndLoseNoRequest(t *testing.T) {
	for _, kind := range []EventKind{Outage, Hang} {
		setup := pair(routing.Ordered)
		setup.Events = []Event{{Kind: kind, Backend: "a", At: 20 * time.Second, For: 20 * time.Second}}
		result := mustRun(t, setup)
		if during := result.Timeline[3].Answered; result.Success != 1 || result.Wasted == 0 || during[0] != 0 || result.Timeline[9].Answered[0] < 50 {
			t.Errorf("%s: got %+v", kind, result)
		}
	}
}

func TestEventsChangeLoadSpeedAndPrice(t *testing.T) {
	setup := pair(routing.Ordered)
	setup.Events = []Event{{Kind: PriceChange, Backend: "a", At: 50 * time.Second, For: 10 * time.Second, Price: routing.Price{Input: 11, Output: 11}}}
	expectNear(t, "cost", mustRun(t, setup).Cost, 2, 0.011)
	setup.Events = []Event{{Kind: Surge, At: 50 * time.Second, Factor: 3}}
	expectNear(t, "requests", float64(mustRun(t, setup).Requests), 2000, 0)
	setup.Events = []Event{{Kind: BrownOut, Backend: "a", Factor: 1.5}}
	expectNear(t, "first token", mustRun(t, setup).FirstToken.P50.Seconds(), 0.060+1.5*0.055, 1e-6)
}

type firstUntried struct{}

func (firstUntried) Pick(a *Attempt) int     { return len(a.Tried) }
func (firstUntried) FirstToken(*Attempt)     {}
func (firstUntried) End(*Attempt, llm.Class) {}

func TestHiddenLimitsWasteARivalsAttempts(t *testing.T) {
	for _, limits := range []HiddenLimits{{Concurrency: 5}, {RequestsPerSecond: 5}, {TokensPerSecond: 5000}} {
		setup := pair(routing.Ordered)
		shard := setup.Backends["a"]
		shard.Limits = limits
		setup.Backends["a"], setup.Rival = shard, func(Fleet) Policy { return firstUntried{} }
		result := mustRun(t, setup)
		expectNear(t, "a's share", result.Targets[0].Share, 0.5, 0.05)
		expectNear(t, "waste", result.Wasted, 1.0/3, 0.03)
	}
}

func TestCacheHoldsPrefixesAndDropsTheOldest(t *testing.T) {
	cache := newPrefixCache(4 * BlockTokens)
	for i, step := range []struct {
		blocks []uint64
		want   int
	}{{[]uint64{1, 2, 3}, 0}, {[]uint64{1, 2, 4}, 2}, {[]uint64{5, 6}, 0}, {[]uint64{1, 2, 3}, 2}} {
		if got := cache.read(&Request{Prompt: 2000, Blocks: step.blocks}); got != step.want*BlockTokens {
			t.Errorf("prompt %d had %d tokens cached, want %d blocks", i, got, step.want)
		}
	}
}

func TestBadSetupsAreExplained(t *testing.T) {
	for want, spoil := range map[string]func(*Setup){
		"does not exist":           func(s *Setup) { s.Model = "other" },
		"no requests":              func(s *Setup) { s.Requests = nil },
		"not in order":             func(s *Setup) { s.Requests[0].At = time.Hour },
		`"b" is not described`:     func(s *Setup) { delete(s.Backends, "b") },
		"neither slots":            func(s *Setup) { s.Backends["b"] = Backend{} },
		"does not serve the model": func(s *Setup) { s.Events = []Event{{Kind: Hang, Backend: "c"}} },
		"needs a factor":           func(s *Setup) { s.Events = []Event{{Kind: Surge}} },
	} {
		setup := pair(routing.Ordered)
		spoil(setup)
		if _, err := Run(setup); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
