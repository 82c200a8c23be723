package routing

import (
	"math"
	"time"

	"tradewind/internal/llm"
)

const (
	latencyLifetime = 5 * time.Minute
	// failureHalfLife lets a target that lost all its traffic for failing earn some back.
	failureHalfLife = 30 * time.Second
	// startUpTokens is the length of answer at which a target's start and its pace weigh alike.
	startUpTokens = 32
	// queueLifetime covers a few missed scrapes. Past it, a queue depth is worse than none.
	queueLifetime = 3 * time.Second
	probeLifetime = 45 * time.Second
)

// measure is one of the things that are estimated for each target.
type measure uint8

const (
	// firstToken and tokenTime come from streams alone, in seconds, so that the length of answers distorts neither.
	firstToken measure = iota
	tokenTime
	// plainPace is a plain reply's duration divided by its tokens plus startUpTokens.
	plainPace
	failureRate
	// usualLoad is the number of requests in flight when the latencies were measured.
	usualLoad
	// missRate is the share of answers that miss the SLO, or that are late where no SLO applies.
	missRate
	numMeasures
)

var sampleWeights = [numMeasures]float64{
	firstToken: 0.2, tokenTime: 0.2, plainPace: 0.2, failureRate: 0.05, usualLoad: 0.2, missRate: 0.05,
}

// targetState is what the fleet knows of one target.
type targetState struct {
	target *Target
	// backend is nil when the backend has no limits.
	backend *quota
	// size is the number of working replicas that a shard's figures are for. It is 1 for any other target.
	size            float64
	failingReplicas int

	estimates [numMeasures]estimate
	seats
	// awaiting holds this replica's calls that have had no answer yet.
	awaiting callList
	// suspect says that several of them are overdue.
	suspect                             bool
	lastActive, lastAnswer, lastFailure time.Time

	outlook    outlook
	capacity   capacity
	evacuation evacuation
	breaker    breaker
	pauses     [numPauses]pause
	// rejectsUsage is learned from a backend that refuses stream_options.
	rejectsUsage bool

	queue         QueueReading
	queueRead     time.Time
	probeFailed   time.Time
	probeSequence uint64
}

func newTargetState(target *Target) *targetState {
	s := &targetState{target: target, size: 1, outlook: newOutlook(target)}
	s.resize()
	return s
}

func (s *targetState) observe(m measure, value float64, now time.Time) {
	s.ageFailures(now)
	s.estimates[m].observe(value, sampleWeights[m], now)
	s.lastActive = now
}

// ageFailures applies the time that has passed to the failure rate, before a sample restarts its clock.
func (s *targetState) ageFailures(now time.Time) {
	if failures := &s.estimates[failureRate]; now.Sub(failures.updated) > time.Second && failures.samples > 0 {
		failures.mean, failures.updated = 1-s.exactSuccess(now), now
	}
}

func (s *targetState) exactSuccess(now time.Time) float64 {
	failures := &s.estimates[failureRate]
	if failures.mean < 1e-4 {
		return 1
	}
	return 1 - failures.mean*math.Exp2(-float64(now.Sub(failures.updated))/float64(failureHalfLife))
}

// success is rounded, or normalising would turn one failure long ago into the gap between best and worst.
func (s *targetState) success(now time.Time) float64 {
	return math.Round(s.exactSuccess(now)*100) / 100
}

// backlog is the length of the backend's own queue, as a multiple of what it runs at once.
func (s *targetState) backlog(now time.Time) float64 {
	if s.queue.Waiting == 0 || now.Sub(s.queueRead) > queueLifetime {
		return 0
	}
	return float64(s.queue.Waiting) / float64(max(s.queue.Running, 1))
}

// strain is how much slower than measured the target is likely to be at its present load.
func (s *targetState) strain(now time.Time) float64 {
	surge := float64(1+s.taken()) / (1 + s.estimates[usualLoad].mean)
	// A little of the plain load counts too. Between equals, whichever was used to more would otherwise keep more.
	return math.Sqrt(max(surge, 1)) * (1 + s.backlog(now)) * math.Pow(1+float64(s.taken())/s.size, 0.1)
}

// failsProbes yields to any answer since: the collector may sit on another network than Envoy.
func (s *targetState) failsProbes(now time.Time) bool {
	return s.probeFailed.After(s.lastAnswer) && now.Sub(s.probeFailed) < probeLifetime
}

// isDown leaves out the pauses of single endpoints, and of a target that is only busy.
func (s *targetState) isDown(now time.Time) bool {
	whole := &s.pauses[wholeTarget]
	return now.Before(s.breaker.reopens) || s.failsProbes(now) ||
		whole.active(now) && whole.cause != llm.Busy && whole.cause != llm.Throttled
}

// share is the part of its usual traffic that the target should get.
func (s *targetState) share(now time.Time) float64 {
	return min(s.breaker.share(now), 1-s.evacuation.moved)
}

func (s *targetState) fail(now time.Time) {
	s.observe(failureRate, 1, now)
	s.lastFailure = now
}
