package rivals

import (
	"math"
	"slices"
	"testing"

	"tradewind/internal/sim"
)

// score is a policy's mean over several seeds.
type score struct {
	Name                       string
	Cost, Met, Wasted, HitRate float64
	// WorstMet is that of the worst seed.
	WorstMet float64
	Requests float64
}

func (s score) holds() bool { return s.Met >= 0.95 }

// beats prefers holding the SLO, then cost among those that hold it, and coming close among those that don't.
func (s score) beats(other score) bool {
	if s.holds() && other.holds() {
		return s.Cost < other.Cost
	}
	return s.Met > other.Met
}

func best(scores []score) score {
	winner := scores[0]
	for _, s := range scores {
		if s.beats(winner) {
			winner = s
		}
	}
	return winner
}

// contest is one scenario under each of its seeds.
type contest []*sim.Setup

func (w *world) contest(scenario string, seeds int) (c contest) {
	for seed := range uint64(seeds) {
		c = append(c, w.setup(scenario, seed+1))
	}
	return c
}

// adaptive stands for the production routers.
var adaptive = Rival{Name: "adaptive"}

func (c contest) play(t testing.TB, rival Rival) score {
	s, share := score{Name: rival.Name, WorstMet: 1}, 1/float64(len(c))
	for _, shared := range c {
		setup := *shared
		setup.Rival = rival.New
		result, err := sim.Run(&setup)
		if err != nil {
			t.Fatal(err)
		}
		s.Cost += share * result.CostPer1000
		s.Met += share * result.Met()
		s.Requests += share * float64(result.Requests)
		s.Wasted += share * result.Wasted
		s.HitRate += share * result.CacheHitRate
		s.WorstMet = min(s.WorstMet, result.Met())
	}
	return s
}

func (c contest) playAll(t testing.TB, rivals []Rival) (scores []score) {
	for _, rival := range rivals {
		scores = append(scores, c.play(t, rival))
	}
	return scores
}

// tuneSpillOver searches for caps with hindsight: it knows each backend's true size, and is scored on the very
// seeds that it was tuned on. It tries the same part of every size, and then moves one cap at a time.
func (c contest) tuneSpillOver(t testing.TB) score {
	sizes := c.sizes()
	scaled := func(part float64) (caps []int) {
		for _, size := range sizes {
			caps = append(caps, int(math.Ceil(part*float64(size))))
		}
		return caps
	}
	var caps []int
	var winner score
	try := func(other []int) bool {
		s := c.play(t, SpillOver(other))
		better := caps == nil || s.beats(winner)
		if better {
			caps, winner = other, s
		}
		return better
	}
	for _, part := range []float64{1, 0.75, 0.5, 0.25, 0.1} {
		try(scaled(part))
	}
	for _, step := range []float64{2, 1.3, 1.1} {
		for target := range caps {
			moved := func(factor float64) bool {
				other := slices.Clone(caps)
				other[target] = int(math.Round(float64(caps[target]) * factor))
				return other[target] != caps[target] && try(other)
			}
			for _, factor := range []float64{step, 1 / step} {
				if moved(factor) {
					for moved(factor) {
					}
					break
				}
			}
		}
	}
	return winner
}

// sizes is about how many requests each target can hold at once. The dearest has no cap, since it takes the rest.
func (c contest) sizes() []int {
	setup := c[0]
	var prompt, output float64
	for _, request := range setup.Requests {
		prompt += float64(request.Prompt) / float64(len(setup.Requests))
		output += float64(request.Output) / float64(len(setup.Requests))
	}
	targets := setup.Record.Models[setup.Model].Targets
	sizes := make([]int, len(targets))
	for i, target := range targets[:len(targets)-1] {
		backend, duration := setup.Backends[target.BackendName], 0.0
		for _, timing := range backend.Timings {
			duration += (timing.FirstToken.Seconds() + output*timing.PerToken.Seconds()) / float64(len(backend.Timings))
		}
		rate := max(backend.Limits.RequestsPerSecond, backend.Limits.TokensPerSecond/(prompt+output))
		sizes[i] = max(backend.Slots, backend.Limits.Concurrency, int(math.Ceil(rate*duration)))
	}
	return sizes
}

// standings is one scenario's outcome.
type standings struct {
	Ours score
	// Default is the best rival at its defaults, SpillOver the tuned one, and Tuned the best of all.
	Default, SpillOver, Tuned score
	Defaults                  []score
}

func (c contest) rivalsStandings(t testing.TB) standings {
	s := standings{Defaults: c.playAll(t, Defaults()), SpillOver: c.tuneSpillOver(t)}
	s.Default = best(s.Defaults)
	buffers := c.playAll(t, []Rival{LatencyBased(0.25), LatencyBased(0.5), LatencyBased(1), LatencyBased(2)})
	s.Tuned = best(append(buffers, s.Default, s.SpillOver))
	return s
}
