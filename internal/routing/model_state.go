package routing

import (
	"math"
	"time"
)

const (
	// The learned first-token timeout is firstTokenMargin times the P99, within these bounds.
	firstTokenMargin   = 4
	shortestFirstToken = 10 * time.Second
	longestFirstToken  = 5 * time.Minute
	// samplesForTimeout keeps a few quick answers from condemning the first long one.
	samplesForTimeout = 20
	// The histogram has four buckets to each doubling, from one second to past the longest timeout.
	bucketsPerDoubling = 4
	histogramBuckets   = 8 * bucketsPerDoubling
	histogramMemory    = 4096
	// allowedMisses is 90% of the 5% that a P95 allows.
	allowedMisses = 0.045
)

// modelState is what one replica has seen of a model over all its targets.
type modelState struct {
	firstTokens [histogramBuckets]int
	samples     int
	// outputTokens is the usual length of an answer.
	outputTokens float64
	// thrift scales λ. It falls below 1 while the SLO is missed.
	thrift float64
}

func newModelState() *modelState { return &modelState{outputTokens: 200, thrift: 1} }

func (m *modelState) noteFirstToken(took time.Duration) {
	bucket := math.Ceil(math.Log2(max(took.Seconds(), 1)) * bucketsPerDoubling)
	m.firstTokens[min(int(bucket), histogramBuckets-1)]++
	if m.samples++; m.samples < histogramMemory {
		return
	}
	m.samples = 0
	for i := range m.firstTokens {
		m.firstTokens[i] /= 2
		m.samples += m.firstTokens[i]
	}
}

func (m *modelState) firstTokenTimeout(set time.Duration) time.Duration {
	if set > 0 {
		return set
	}
	if m.samples < samplesForTimeout {
		return longestFirstToken
	}
	bucket := histogramBuckets - 1
	for slower := m.firstTokens[bucket]; bucket > 0 && slower <= m.samples/100; slower += m.firstTokens[bucket] {
		bucket--
	}
	p99 := time.Duration(math.Exp2(float64(bucket)/bucketsPerDoubling) * float64(time.Second))
	return min(max(firstTokenMargin*p99, shortestFirstToken), longestFirstToken)
}

func (m *modelState) noteOutput(tokens int64) {
	m.outputTokens += (float64(tokens) - m.outputTokens) / 100
}

// judge compares one latency with its part of the SLO.
func (m *modelState) judge(took, target time.Duration) {
	if target == 0 {
		return
	}
	missed := 0.0
	if took > target {
		missed = 1
	}
	m.thrift = min(max(m.thrift*math.Exp(-0.1*(missed-allowedMisses)), 0.01), 1)
}
