package sim

import (
	"math/rand/v2"
	"slices"
	"time"

	"tradewind/internal/llm"
)

// refusalTime is how long a backend takes to say no.
const refusalTime = 20 * time.Millisecond

// server plays one backend. An attempt reaches it at once, and the whole round trip is added to each answer.
type server struct {
	Backend
	clock  *agenda
	random *rand.Rand
	events []Event
	cache  *prefixCache

	running int
	queue   []*flight
	// prefillFree is when a shard will have read the prompts that it has taken on.
	prefillFree      time.Duration
	requests, tokens allowance
	// slotTime sums the running requests over time, up to counted.
	slotTime, counted time.Duration
}

// allowance is a token bucket that holds a second's worth, and may be overdrawn by one request.
type allowance struct {
	used    float64
	updated time.Duration
}

func (a *allowance) isSpent(perSecond float64, now time.Duration) bool {
	a.used, a.updated = max(a.used-(now-a.updated).Seconds()*perSecond, 0), now
	return perSecond > 0 && a.used >= perSecond
}

func (s *server) suffers(kind EventKind) *Event {
	for i := range s.events {
		if event := &s.events[i]; event.Kind == kind && event.covers(s.clock.now) {
			return event
		}
	}
	return nil
}

func (s *server) receive(f *flight) {
	switch {
	case s.suffers(Hang) != nil:
	case s.suffers(Outage) != nil || s.random.Float64() < s.FailureRate:
		s.clock.after(f.roundTrip+refusalTime, func() { f.fail(llm.Broken) })
	case !s.admits(f.Request):
		s.clock.after(f.roundTrip+refusalTime, func() { f.fail(llm.Throttled) })
	case s.Slots > 0 && s.running >= s.Slots:
		s.queue = append(s.queue, f)
	default:
		s.generate(f)
	}
}

func (s *server) admits(request *Request) bool {
	if limit := s.Limits.Concurrency; limit > 0 && s.running+len(s.queue) >= limit ||
		s.requests.isSpent(s.Limits.RequestsPerSecond, s.clock.now) || s.tokens.isSpent(s.Limits.TokensPerSecond, s.clock.now) {
		return false
	}
	s.requests.used++
	s.tokens.used += float64(request.Prompt + request.Output)
	return true
}

func (s *server) generate(f *flight) {
	s.addRunning(1)
	f.running, f.cached = true, s.cache.read(f.Request)
	timing := s.time(f.Request.Prompt - f.cached)
	if !f.Request.Plain {
		s.clock.after(f.roundTrip+timing.FirstToken, f.onFirstToken)
	}
	s.clock.after(timing.FirstToken+time.Duration(max(f.Request.Output-1, 0))*timing.PerToken, func() {
		s.drop(f)
		s.clock.after(f.roundTrip, f.succeed)
	})
}

// time says how long a request will take that starts now, with fresh tokens of its prompt left to read.
func (s *server) time(fresh int) Timing {
	slowdown := 1.0
	if event := s.suffers(BrownOut); event != nil {
		slowdown = event.Factor
	}
	slow := func(d time.Duration) time.Duration { return time.Duration(float64(d) * slowdown) }
	if s.Slots <= 0 {
		drawn := s.Timings[s.random.IntN(len(s.Timings))]
		return Timing{slow(drawn.FirstToken + time.Duration(max(fresh-s.TimedPrompt, 0))*s.PerPromptToken), slow(drawn.PerToken)}
	}
	perToken := slow(s.TokenTime + time.Duration(s.running)*s.TokenTimePerRunning)
	s.prefillFree = max(s.prefillFree, s.clock.now) + slow(seconds(float64(fresh)/s.PrefillRate))
	return Timing{s.prefillFree - s.clock.now + perToken, perToken}
}

// drop frees whatever an attempt holds.
func (s *server) drop(f *flight) {
	if !f.running {
		if i := slices.Index(s.queue, f); i >= 0 {
			s.queue = slices.Delete(s.queue, i, i+1)
		}
		return
	}
	f.running = false
	if s.addRunning(-1); len(s.queue) > 0 {
		next := s.queue[0]
		s.queue = s.queue[1:]
		s.generate(next)
	}
}

func (s *server) addRunning(change int) {
	s.slotTime += time.Duration(s.running) * (s.clock.now - s.counted)
	s.running, s.counted = s.running+change, s.clock.now
}
