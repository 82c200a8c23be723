package rivals

import (
	"slices"
	"testing"
	"time"

	"tradewind/internal/routing"
	"tradewind/internal/sim"
)

// madeUpTimings stands in for the measured ones, so that these tests need no data.
func madeUpTimings(set string) (timings []sim.Timing) {
	usual := map[string][2]float64{"fireworks": {500, 22}, "perplexity": {400, 30}, "groq": {220, 4}, "bedrock": {400, 44}, "together": {620, 12}}[set]
	for _, factor := range []float64{0.75, 0.9, 1, 1.1, 1.25} {
		timings = append(timings, sim.Timing{FirstToken: ms(factor * usual[0]), PerToken: ms(usual[1])})
	}
	return timings
}

func syntheticWorld(members []member, perSecond float64) *world {
	return &world{"synthetic", members, routing.SLO{FirstToken: time.Second}, func(seed uint64) []sim.Request {
		return sim.Synthetic{Length: runLength, PerSecond: perSecond, Seed: seed}.Generate()
	}}
}

func TestAdaptiveHoldsTheSLOForLessThanAnyDefault(t *testing.T) {
	w := syntheticWorld(slices.Concat(shards(), providers(madeUpTimings)), 20)
	for _, scenario := range []string{"steady", "hang", "brown-out"} {
		c := w.contest(scenario, 1)
		ours, rival := c.play(t, adaptive), best(c.playAll(t, Defaults()))
		if !ours.holds() || ours.Wasted > 0.05 || !rival.holds() || ours.Cost > rival.Cost/2 {
			t.Errorf("%s: %#v against %#v", scenario, ours, rival)
		}
	}
}

func TestAdaptiveBeatsTunedSpillOver(t *testing.T) {
	for _, w := range []*world{officeWorld(madeUpTimings), burstyWorld(madeUpTimings)} {
		c := w.contest("surge", 1)
		if ours, rival := c.play(t, adaptive), c.tuneSpillOver(t); !ours.holds() || !rival.holds() || !ours.beats(rival) {
			t.Errorf("%s: %#v against %#v", w.name, ours, rival)
		}
	}
}

func TestAffinityComesCloseToOneSharedCache(t *testing.T) {
	c := cachingWorld(madeUpTimings, 4<<20, func(seed uint64) []sim.Request {
		return sim.Synthetic{Length: runLength, PerSecond: 5, Prompt: 3000, Turns: 5, Seed: seed}.Generate()
	}).contest("steady", 1)
	if ours, shared := c.play(t, adaptive), sim.SharedCacheHitRate(c[0]); ours.HitRate < 0.8*shared || !ours.holds() {
		t.Errorf("%#v, where one cache has %.3f", ours, shared)
	}
}

func TestRivalsFollowTheirRules(t *testing.T) {
	// The second is twice as dear as the first, and answers in a tenth of the time.
	members := []member{
		{"slow", price(1, 1), sim.Backend{Timings: []sim.Timing{{FirstToken: time.Second}}}},
		{"quick", price(2, 2), sim.Backend{Timings: []sim.Timing{{FirstToken: 100 * time.Millisecond}}}},
	}
	slowShares := map[string][2]float64{
		"round robin": {0.49, 0.51}, "simple-shuffle": {0.48, 0.52}, "spill-over": {1, 1}, "cost-based": {1, 1},
		"least-busy": {0.1, 0.25}, "latency-based": {0, 0}, "inverse-square": {0.78, 0.82},
		"peak-EWMA, first token": {0, 0.03}, "peak-EWMA, duration": {0, 0.03}, "two choices": {0.23, 0.27},
		// Five seats of a second each, offered ten requests a second, turn 56% away by Erlang's formula.
		"spill-over, tuned": {0.42, 0.46}, "latency-based, buffer 20": {0.48, 0.52},
	}
	for _, rival := range append(Defaults(), SpillOver([]int{5, 0}), LatencyBased(20)) {
		c := syntheticWorld(members, 10).contest("steady", 1)
		c[0].Rival = rival.New
		result, err := sim.Run(c[0])
		if err != nil {
			t.Fatal(err)
		}
		if share, want := result.Targets[0].Share, slowShares[rival.Name]; share < want[0] || share > want[1] {
			t.Errorf("%s gave the slow one %.3f, want %v", rival.Name, share, want)
		}
		if outage := syntheticWorld(members, 10).contest("outage", 1).play(t, rival); outage.Wasted > 0.15 {
			t.Errorf("%s wasted %.3f of its attempts in an outage", rival.Name, outage.Wasted)
		}
	}
}
