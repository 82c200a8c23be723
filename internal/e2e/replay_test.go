//go:build replay

package e2e

import (
	"math"
	"net/http"
	"testing"
	"time"

	"tradewind/internal/mock"
	"tradewind/internal/routing"
	"tradewind/internal/sim"
	"tradewind/internal/study"
)

// The traffic would fill the shard about twice over. Times are in seconds rather than tenths, because a busy machine
// adds tenths. A simulated shard takes one token's time after the prompt, so its FirstToken is its TokenInterval.
var replayBackends = map[string]mock.Options{
	"shard": {Slots: 32, PrefillRate: 10000, SerialPrefill: true, FirstToken: 400 * time.Millisecond, TokenInterval: 400 * time.Millisecond},
	"cheap": {PrefillRate: 2000, FirstToken: 2 * time.Second, TokenInterval: 480 * time.Millisecond},
	"dear":  {PrefillRate: 5000, FirstToken: 1200 * time.Millisecond, TokenInterval: 320 * time.Millisecond},
}

func replayTraffic(length time.Duration) sim.Synthetic {
	return sim.Synthetic{Length: length, PerSecond: 20, Prompt: 500, Output: 8}
}

func TestReplayAgreesWithTheSimulator(t *testing.T) {
	const seeds, tolerance = 5, 0.10
	// A dead target is tried after 2, 6, 14 and 30 s. An outage that ended at one of those would be decided by milliseconds.
	stage := newStage(t, study.Options{Synthetic: replayTraffic(120 * time.Second), Faults: []string{"outage:backend=shard,at=40s,for=20s"}}, `
backends: {shard: {url: "$shard"}, cheap: {url: "$cheap", probe: {metrics: false}}, dear: {url: "$dear", probe: {metrics: false}}}
models:
  m:
    strategy: adaptive
    slo: {first_token: 4s}
    targets:
      - {backend: shard, price: {input: 0.01, output: 0.03}}
      - {backend: cheap, price: {input: 0.2, output: 0.4}}
      - {backend: dear, price: {input: 0.9, output: 0.9}}`)

	// The requests stay the same. The seed changes which replica gets each, and the routers' draws.
	var simulated study.Figures
	for seed := range uint64(seeds) {
		stage.Setup.Seed = seed + 1
		runs, err := stage.Compare(t.Context(), []routing.Strategy{stage.Model.Strategy}, func(float64) {})
		if err != nil {
			t.Fatal(err)
		}
		figures := study.FiguresOf(runs[0].Result)
		t.Logf("simulated, seed %d: %+.4v", seed+1, figures)
		simulated.CostPer1000 += figures.CostPer1000 / seeds
		simulated.FirstTokenP95 += figures.FirstTokenP95 / seeds
		simulated.TotalP95 += figures.TotalP95 / seeds
	}

	outage := stage.Setup.Events[0]
	broken := stage.mocks[outage.Backend]
	defer time.AfterFunc(outage.At, func() { broken.SetFault(mock.Fault{Kind: mock.FaultStatus, Status: http.StatusInternalServerError}) }).Stop()
	defer time.AfterFunc(outage.At+outage.For, func() { broken.SetFault(mock.Fault{}) }).Stop()
	measured := stage.play()
	t.Logf("measured: %.2f%% answered, %.2f%% within the SLO", 100*measured.Success, 100*measured.WithinSLO)

	compare := func(what string, measured, simulated float64) {
		off := measured/simulated - 1
		t.Logf("%s: measured %.4f, simulated %.4f (%+.1f%%)", what, measured, simulated, 100*off)
		if !(math.Abs(off) <= tolerance) {
			t.Errorf("%s differs by more than %.0f%%", what, 100*tolerance)
		}
	}
	compare("USD per 1,000 requests", measured.CostPer1000, simulated.CostPer1000)
	compare("P95 seconds to the first token", measured.FirstTokenP95, simulated.FirstTokenP95)
	compare("P95 seconds in total", measured.TotalP95, simulated.TotalP95)
}

func TestReplayFillsAFreeShardFromCold(t *testing.T) {
	const length, judged, leastBusy = 30 * time.Second, 10 * time.Second, 0.8
	for name, metrics := range map[string]string{"the shard reports its queue": "true", "the shard reports nothing": "false"} {
		t.Run(name, func(t *testing.T) {
			stage := newStage(t, study.Options{Synthetic: replayTraffic(length), WarmUp: new(time.Duration)}, `
backends: {shard: {url: "$shard", probe: {metrics: `+metrics+`}}, dear: {url: "$dear", probe: {metrics: false}}}
models:
  m:
    strategy: adaptive
    slo: {first_token: 4s}
    targets:
      - {backend: shard, price: {input: 0, output: 0}}
      - {backend: dear, price: {input: 0.9, output: 0.9}}`)

			busy := make(chan float64, 1)
			defer time.AfterFunc(length-judged, func() { busy <- stage.busy("shard", judged) }).Stop()
			measured := stage.play()
			share := <-busy
			t.Logf("the shard was %.1f%% busy from %v to %v, and %.1f%% of all requests met the SLO (P95 %.3fs)",
				100*share, length-judged, length, 100*measured.WithinSLO, measured.FirstTokenP95)
			if share < leastBusy {
				t.Errorf("the shard is less than %.0f%% busy", 100*leastBusy)
			}
			if !measured.HoldsSLO {
				t.Error("the SLO was missed")
			}
		})
	}
}
