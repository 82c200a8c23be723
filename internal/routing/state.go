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
	numMeasures
)

var sampleWeights = [numMeasures]float64{firstToken: 0.2, tokenTime: 0.2, plainPace: 0.2, failureRate: 0.05, usualLoad: 0.2}

// targetState is what the fleet knows of one target.
type targetState struct {
	// cluster and keyVersion are what the knowledge is about.
	cluster    string
	keyVersion uint16

	estimates [numMeasures]estimate
	// inFlight is this replica's count, and peersInFlight the others' at their last reports.
	inFlight, peersInFlight int
	lastActive              time.Time
	lastAnswer              time.Time

	breaker breaker
	pauses  [numPauses]pause
	// rejectsUsage is learned from a backend that refuses stream_options.
	rejectsUsage bool

	queue         QueueReading
	queueRead     time.Time
	probeFailed   time.Time
	probeSequence uint64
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

func (s *targetState) load() int { return s.inFlight + s.peersInFlight }

// backlog is the length of the backend's own queue, as a multiple of what it runs at once.
func (s *targetState) backlog(now time.Time) float64 {
	if s.queue.Waiting == 0 || now.Sub(s.queueRead) > queueLifetime {
		return 0
	}
	return float64(s.queue.Waiting) / float64(max(s.queue.Running, 1))
}

// strain is how much slower than measured the target is likely to be at its present load.
func (s *targetState) strain(now time.Time) float64 {
	surge := float64(1+s.load()) / (1 + s.estimates[usualLoad].mean)
	return math.Sqrt(max(surge, 1)) * (1 + s.backlog(now))
}

// failsProbes yields to any answer since: the collector may sit on another network than Envoy.
func (s *targetState) failsProbes(now time.Time) bool {
	return s.probeFailed.After(s.lastAnswer) && now.Sub(s.probeFailed) < probeLifetime
}

// Outcome is how one attempt ended.
type Outcome struct {
	Class    llm.Class
	Endpoint llm.Endpoint
	// Started is when the attempt was sent. An attempt from before a change of state says nothing about the new one.
	Started time.Time
	// Wait is the pause that the backend asked for.
	Wait  time.Duration
	Usage llm.Usage
	// Took is the attempt's duration.
	Took time.Duration
	// FirstToken is zero for a plain reply.
	FirstToken time.Duration
	Streamed   bool
}

func (s *targetState) settle(o *Outcome, now time.Time) {
	switch o.Class {
	case llm.Success:
		s.observe(failureRate, 0, now)
		s.breaker.cuts = 0
		s.timeAnswer(o, now)
	case llm.Broken, llm.Cut:
		s.observe(failureRate, 1, now)
		s.breaker.fail(o, now)
	case llm.Busy, llm.Throttled, llm.NoMoney, llm.Misconfigured:
		s.observe(failureRate, 1, now)
		s.pauses[wholeTarget].start(o.Class, o.Wait, now)
	case llm.NotFound:
		s.lastActive = now
		s.pauses[o.Endpoint].start(o.Class, 0, now)
	case llm.RejectsUsage:
		s.rejectsUsage = true
	default:
		// The caller's mistakes and departures say nothing about the backend.
	}
}

func (s *targetState) timeAnswer(o *Outcome, now time.Time) {
	switch {
	case !o.Streamed:
		s.answered(o.Endpoint, o.Started, now)
		// Embeddings and token counts are quick whatever the target's pace.
		if o.Endpoint.Streams() || !s.estimates[tokenTime].known(now) {
			s.observe(plainPace, o.Took.Seconds()/float64(o.Usage.Output+startUpTokens), now)
		}
	case o.FirstToken > 0 && o.Usage.Output > 1 && o.Took > o.FirstToken:
		s.observe(tokenTime, (o.Took-o.FirstToken).Seconds()/float64(o.Usage.Output-1), now)
	}
}

// answered notes a first token or a plain reply, which proves the target alive.
func (s *targetState) answered(endpoint llm.Endpoint, started, now time.Time) {
	s.lastAnswer = now
	s.observe(usualLoad, float64(s.load()), now)
	s.breaker.succeed(started, now)
	s.pauses[wholeTarget].lift(started, now)
	s.pauses[endpoint].lift(started, now)
}
