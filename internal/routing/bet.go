package routing

import (
	"time"

	"tradewind/internal/llm"
)

const (
	// runningCut is by how much one unexpected queue lowers the number that a target is taken to run at once.
	runningCut = 0.5
	// On a full target each further request waits for the time of a reply over the load. A weight of overflow
	// above queueSlope of that shows a queue.
	queueSlope = 0.3
	// overdueForecasts is the multiple of its forecast at which a stream's silence starts to teach.
	overdueForecasts = 2.0
)

// bet is what Adaptive expected of a call, kept until the answer shows how right it was.
type bet struct {
	placed bool
	terms  terms
	// expected is the forecast of the first token, and doubtAfter the silence that next counts against it.
	expected, doubtAfter float64
	hope                 float64
	// backlog is set while the call is counted in one.
	backlog *Backlog
	judged  [numParts]bool
}

func (call *Call) placeBet(chosen *candidate) {
	own := &chosen.state.outlook.own
	own.add(1, chosen.terms[promptTerm])
	call.bet = bet{
		placed: true, terms: chosen.terms, backlog: own, expected: chosen.latency, hope: chosen.hope,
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
	if call.bet.hope > 0 {
		o.forecast.revise(&call.bet.terms, took, call.bet.hope)
	} else {
		o.forecast.noteError(call.bet.expected, took)
	}
	if !o.noteQueueing(call, call.bet.terms, took) {
		o.running = max(o.running, float64(state.taken()-o.own.Requests-o.peers.Requests))
	}
	o.forecast.learn(&call.bet.terms, took)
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

// learnPlainReply has nothing to show when the reply began, so it infers a queue from the time alone.
func (o *outlook) learnPlainReply(call *Call, output, took float64) {
	x, load := call.bet.terms, float64(call.load)
	x[outputTerm], x[crowdedOutputTerm] = output, output*min(load, o.running+1)
	o.forecast.revise(&x, took, call.bet.hope)
	// A queue can grow too slowly to be noticed in one reply, but it still shows in the weight of overflow.
	if !o.noteQueueing(call, x, took) && o.forecast.weights[overflowTerm] < queueSlope*took/load {
		o.running = max(o.running, min(load, o.running+1))
	}
	x[overflowTerm] = max(load-o.running, 0)
	o.forecast.learn(&x, took)
}

// noteQueueing reports whether an answer took longer than it would without a queue for seats. If none was
// expected, the target runs fewer at once than was thought.
func (o *outlook) noteQueueing(call *Call, x terms, took float64) (queued bool) {
	x[overflowTerm] = 0
	queued = took > o.forecast.of(&x)+call.Model.patience().Seconds()/2
	if load := float64(call.load); queued && load <= o.running && load > highLoad*o.running {
		o.running -= runningCut
	}
	return queued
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
