package sim

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"tradewind/internal/routing"
)

// BlockTokens is the length of a block of prompt, in traces and in caches.
const BlockTokens = routing.ShortestPrefix

// Request is one line of a trace.
type Request struct {
	// At is the time since the run began.
	At             time.Duration
	Prompt, Output int
	// Plain is a request that does not stream.
	Plain bool
	// Blocks names the prompt's blocks. Two prompts share a name only if they are the same up to that block's end.
	Blocks []uint64
}

func byArrival(a, b Request) int { return cmp.Compare(a.At, b.At) }

// affinity is what an extproc would work out from the request.
func (r *Request) affinity() (affinity routing.Affinity) {
	for level := range affinity {
		if blocks := 1 << level; blocks <= len(r.Blocks) && blocks*BlockTokens <= r.Prompt {
			affinity[level] = rand.NewPCG(r.Blocks[blocks-1], 1).Uint64()
		}
	}
	return affinity
}

// Faster returns a trace that arrives at factor times the rate. It is a copy, unless factor is 1.
func Faster(requests []Request, factor float64) []Request {
	if factor == 1 {
		return requests
	}
	faster := slices.Clone(requests)
	for i := range faster {
		faster[i].At = time.Duration(float64(faster[i].At) / factor)
	}
	return faster
}

// Window returns length of a trace from a time on, as a trace of its own. It starts over when the trace runs out.
func Window(requests []Request, from, length time.Duration) (window []Request) {
	if len(requests) == 0 {
		return nil
	}
	last := requests[len(requests)-1].At
	period := last + max(last/time.Duration(len(requests)), time.Millisecond)
	for start := -(from % period); start < length; start += period {
		for _, request := range requests {
			if request.At += start; request.At >= 0 && request.At < length {
				window = append(window, request)
			}
		}
	}
	return window
}

func withSurges(requests []Request, events []Event, random *rand.Rand) []Request {
	var extra []Request
	for _, event := range events {
		if event.Kind != Surge {
			continue
		}
		for _, request := range requests {
			for due := event.Factor - 1; event.covers(request.At) && random.Float64() < due; due-- {
				like := requests[random.IntN(len(requests))]
				extra = append(extra, Request{At: request.At + seconds(random.Float64()), Prompt: like.Prompt, Output: like.Output, Plain: like.Plain})
			}
		}
	}
	if extra == nil {
		return requests
	}
	extra = append(extra, requests...)
	slices.SortStableFunc(extra, byArrival)
	return extra
}
