package routing

import (
	"time"

	"tradewind/internal/llm"
)

var (
	// runningMemory is how long it takes to forget that a target once ran more at once.
	runningMemory = 300.0
	// overdueForecasts is the multiple of its forecast at which a stream's silence starts to teach.
	overdueForecasts = 2.0
)

// Backlog counts the requests that a target has yet to start answering, and their prompts' tokens.
type Backlog struct {
	Requests int     `json:"requests"`
	Tokens   float64 `json:"tokens"`
}

func (b *Backlog) add(requests int, tokens float64) {
	b.Requests += requests
	// Rounding must not leave tokens behind when the last request has gone.
	b.Tokens = max(b.Tokens+tokens, 0) * oneIf(b.Requests > 0)
}

// outlook is what Adaptive knows of one target, beyond what every strategy does.
type outlook struct {
	forecast   forecast
	own, peers Backlog
	// running is the most requests that it has lately been seen to answer at once.
	running float64
	// regret is the mean saving that picks have forgone by going elsewhere, and neglected counts such picks in a row.
	regret    float64
	neglected float64
	hadRoom   bool
	cache     cacheOutlook
}

// bet is what Adaptive expected of a call, kept until the answer shows how right it was.
type bet struct {
	placed bool
	terms  terms
	// expected is the forecast of the first token, and doubtAfter the silence that next counts against it.
	expected, doubtAfter float64
	// backlog is set while the call is counted in one.
	backlog *Backlog
	judged  [numParts]bool
}

func (call *Call) placeBet(chosen *candidate) {
	own := &chosen.state.outlook.own
	own.add(1, chosen.terms[promptTerm])
	call.bet = bet{
		placed: true, terms: chosen.terms, backlog: own, expected: chosen.latency,
		doubtAfter: max(overdueForecasts*chosen.latency, call.Model.patience().Seconds()),
	}
}

func (b *bet) leaveBacklog() {
	if b.backlog != nil {
		b.backlog.add(-1, -b.terms[promptTerm])
		b.backlog = nil
	}
}

// spentBy is how many seconds the caller has waited, over all attempts and in the queue.
func (call *Call) spentBy(now time.Time) float64 {
	return (call.Elapsed + now.Sub(call.arrived)).Seconds()
}

// learnFirstToken is for a stream that has left the backlog.
func (r *Router) learnFirstToken(call *Call, now time.Time) {
	if !call.bet.placed {
		return
	}
	state, took := r.stateOf(call.Target), now.Sub(call.Started).Seconds()
	o := &state.outlook
	o.forecast.noteError(call.bet.expected, took)
	o.forecast.learn(&call.bet.terms, took)
	o.running = max(o.running, float64(state.taken()-o.own.Requests-o.peers.Requests))
	r.judgeCall(call, firstTokenPart, false, now)
}

// learnEnd is for an attempt whose end its owner saw.
func (r *Router) learnEnd(call *Call, outcome *Outcome, now time.Time) {
	switch {
	case !call.bet.placed:
	case outcome.Class == llm.Success:
		r.judgeCall(call, totalPart, false, now)
		// Without a count of its output, a reply's time can't be split into waiting and writing.
		if outcome.Usage.Output > 0 || call.Endpoint == llm.Embeddings {
			r.stateOf(call.Target).outlook.learnPlainReply(call, float64(outcome.Usage.Output), now.Sub(call.Started).Seconds())
		}
	case call.Last && (outcome.Class == llm.Broken || outcome.Class == llm.Busy || outcome.Class == llm.Throttled):
		r.judgeLost(call, now)
	}
}

func (o *outlook) learnPlainReply(call *Call, output, took float64) {
	x := call.bet.terms
	x[outputTerm], x[crowdedOutputTerm] = output, output*float64(call.load)
	unqueued := x
	unqueued[overflowTerm] = 0
	// Nothing shows when a plain reply began, so one that took no longer than it would without a queue had none.
	if took < o.forecast.of(&unqueued)+call.Model.patience().Seconds()/2 {
		o.running = max(o.running, min(float64(call.load), o.running+1))
	}
	o.forecast.learn(&x, took)
}

// watchBets learns from the calls that are still silent, so that a target which hangs or slows is not
// believed until its answers come.
func (r *Router) watchBets(state *targetState, now time.Time) {
	for call := range state.awaiting.all {
		b, silence := &call.bet, now.Sub(call.Started).Seconds()
		if !b.placed {
			continue
		}
		switch f := &state.outlook.forecast; {
		case !call.Stream && silence > b.expected:
			b.leaveBacklog()
		case call.Stream && silence > b.doubtAfter:
			if b.doubtAfter *= 2; silence > f.of(&b.terms) {
				f.learn(&b.terms, silence)
			}
		}
		if part := call.awaitedPart(); !b.judged[part] && call.spentBy(now) > call.Model.SLO.part(part).Seconds() {
			r.judgeCall(call, part, true, now)
		}
	}
}

func (s *targetState) ageOutlook(elapsed time.Duration) {
	s.outlook.running *= 1 - elapsed.Seconds()/runningMemory
	s.outlook.cache.follow(s.taken(), elapsed)
}
