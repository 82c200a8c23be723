package routing

import (
	"math"
	"time"
)

const (
	// An answer is overdue after overdueMargin times the P99. The learned timeout is that, within these bounds.
	overdueMargin   = 4
	shortestTimeout = 10 * time.Second
	longestTimeout  = 5 * time.Minute
	// samplesForTimeout keeps a few quick answers from condemning the first long one.
	samplesForTimeout = 20

	// The histogram has four buckets to each doubling, from shortestBucket to past the longest timeout.
	shortestBucket     = 125 * time.Millisecond
	bucketsPerDoubling = 4
	histogramBuckets   = 11 * bucketsPerDoubling
	histogramMemory    = 4096

	// allowedMisses is 90% of the 5% that a P95 allows.
	allowedMisses = 0.045
)

// modelState is what one replica has seen of a model over all its targets.
type modelState struct {
	// Both arms of a trial share these, since they decide when a target is hung.
	firstTokens, plainReplies *histogram
	// outputTokens is the usual length of an answer.
	outputTokens, outputs float64
	// thrift scales λ. It falls below 1 while the SLO is missed.
	thrift  float64
	pursuit pursuit
}

func newModelState() *modelState {
	return &modelState{firstTokens: new(histogram), plainReplies: new(histogram), outputTokens: 200, outputs: 1, thrift: 1, pursuit: newPursuit()}
}

func (m *modelState) waits(stream bool) *histogram {
	if stream {
		return m.firstTokens
	}
	return m.plainReplies
}

// timeout is how long a first token, or a plain reply, can take before its target's silence means something.
func (m *modelState) timeout(model *Model, stream bool) time.Duration {
	if set := model.Timeouts.FirstToken; stream && set > 0 {
		return set
	}
	return max(m.waits(stream).overdue(), shortestTimeout, model.Timeouts.FirstToken)
}

func (m *modelState) noteOutput(tokens int64) {
	// The first answers soon replace the guess that it starts from.
	m.outputs = min(m.outputs+1, 100)
	m.outputTokens += (float64(tokens) - m.outputTokens) / m.outputs
	m.pursuit.noteOutput(float64(tokens))
}

func (m *modelState) judge(missed bool) {
	if missed || m.thrift < 1 {
		m.thrift = min(max(m.thrift*math.Exp(-0.1*(oneIf(missed)-allowedMisses)), 0.01), 1)
	}
}

// histogram counts recent waits for an answer.
type histogram struct {
	counts  [histogramBuckets]int
	samples int
	// p99 is worked out when first asked for after a sample.
	p99 time.Duration
}

func (h *histogram) note(took time.Duration) {
	bucket := math.Ceil(math.Log2(max(float64(took)/float64(shortestBucket), 1)) * bucketsPerDoubling)
	h.counts[min(int(bucket), histogramBuckets-1)]++
	if h.samples, h.p99 = h.samples+1, 0; h.samples < histogramMemory {
		return
	}
	h.samples = 0
	for i := range h.counts {
		h.counts[i] /= 2
		h.samples += h.counts[i]
	}
}

// overdue is a wait that is far out of the ordinary.
func (h *histogram) overdue() time.Duration {
	if h.samples < samplesForTimeout {
		return longestTimeout
	}
	if h.p99 == 0 {
		bucket := histogramBuckets - 1
		for slower := h.counts[bucket]; bucket > 0 && slower <= h.samples/100; slower += h.counts[bucket] {
			bucket--
		}
		h.p99 = time.Duration(math.Exp2(float64(bucket)/bucketsPerDoubling) * float64(shortestBucket))
	}
	return min(overdueMargin*h.p99, longestTimeout)
}
