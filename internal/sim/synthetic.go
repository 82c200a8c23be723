package sim

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// sizeSpread is the standard deviation of a size's logarithm, near that of the Azure conversation trace.
	sizeSpread = 0.8
	// thinkTime is the mean pause between the turns of a conversation.
	thinkTime = 30 * time.Second
	// burstLength is how long the rate of a bursty trace stays the same.
	burstLength = 5 * time.Second
)

// Synthetic describes a made-up trace: Poisson arrivals with log-normal sizes.
type Synthetic struct {
	Length    time.Duration
	PerSecond float64
	// Prompt and Output are mean tokens. Unset, they are 1,000 and 200.
	Prompt, Output int
	// PlainShare is the share of requests that do not stream.
	PlainShare float64
	// Burstiness is the standard deviation of the rate's logarithm. At 0 the rate is steady.
	Burstiness float64
	// Turns above 1 makes conversations of that many requests, each of which repeats the one before and adds to it.
	Turns int
	Seed  uint64
}

// Generate returns the trace.
func (s Synthetic) Generate() (requests []Request) {
	random := rand.New(rand.NewPCG(s.Seed, 0))
	around := func(mean, spread float64) float64 {
		return mean * math.Exp(spread*random.NormFloat64()-spread*spread/2)
	}
	size := func(mean int) int { return 1 + int(around(float64(mean), sizeSpread)) }
	turns := max(s.Turns, 1)

	converse := func(at time.Duration) {
		var blocks []uint64
		for turn, history := 0, 0; turn < turns && at < s.Length; turn++ {
			request := Request{At: at, Prompt: history + size(cmp.Or(s.Prompt, 1000)), Output: size(cmp.Or(s.Output, 200))}
			for turns > 1 && len(blocks) < request.Prompt/BlockTokens {
				blocks = append(blocks, random.Uint64())
			}
			request.Blocks, request.Plain = blocks, random.Float64() < s.PlainShare
			requests = append(requests, request)
			history, at = request.Prompt+request.Output, at+seconds(random.ExpFloat64()*thinkTime.Seconds())
		}
	}
	for start := time.Duration(0); start < s.Length && s.PerSecond > 0; start += burstLength {
		rate := around(s.PerSecond/float64(turns), s.Burstiness)
		for since := random.ExpFloat64() / rate; since < burstLength.Seconds(); since += random.ExpFloat64() / rate {
			converse(start + seconds(since))
		}
	}
	slices.SortStableFunc(requests, byArrival)
	return requests
}
