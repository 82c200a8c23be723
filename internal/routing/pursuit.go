package routing

import (
	"cmp"
	"math"
	"time"
)

// part is one of the two parts of an SLO.
type part uint8

const (
	firstTokenPart part = iota
	totalPart
	numParts
)

func (s SLO) part(p part) time.Duration { return [numParts]time.Duration{s.FirstToken, s.Total}[p] }

const (
	// A stake starts high, so that a new gateway pays a little more until it has seen the SLO hold.
	firstStake = 4.0
	leastStake = 0.05
	mostStake  = 100.0
	// stakeStep is by how much one miss raises a stake's logarithm.
	stakeStep = 0.05
	// sizeMemory is about how many requests the usual sizes are taken over.
	sizeMemory = 500.0
)

// Verdicts is one replica's running count for one part of a model's SLO.
type Verdicts struct {
	Judged uint64 `json:"judged"`
	Missed uint64 `json:"missed"`
	// Stake is the replica's present one, from which a newcomer starts.
	Stake float64 `json:"stake"`
}

// pursuit is what Adaptive knows of one model.
type pursuit struct {
	// stakes is what a miss of each part is held to cost, in typical prices. Each rises while more than the
	// allowed share of the fleet's requests miss, and falls otherwise, and so finds the least that holds the SLO.
	stakes     [numParts]float64
	own        [numParts]Verdicts
	lastJudged time.Time

	promptTokens, prompts float64
	// logOutput and logOutputVariance describe the logarithm of an answer's length.
	logOutput, logOutputVariance, outputs float64
	prefixes                              prefixCounts
}

func newPursuit() pursuit {
	return pursuit{stakes: [numParts]float64{firstStake, firstStake}, logOutput: math.Log(150), logOutputVariance: 1, outputs: 1}
}

func (p *pursuit) notePrompt(tokens float64) {
	p.prompts = min(p.prompts+1, sizeMemory)
	p.promptTokens += (max(tokens, 1) - p.promptTokens) / p.prompts
}

func (p *pursuit) noteOutput(tokens float64) {
	p.outputs = min(p.outputs+1, sizeMemory)
	deviation := math.Log(tokens) - p.logOutput
	p.logOutput += deviation / p.outputs
	p.logOutputVariance += (deviation*deviation - p.logOutputVariance) / p.outputs
}

// chanceOfMoreThan is the chance that an answer is longer than tokens. A target's pace varies too, so there is
// some doubt even when all answers are of one length.
func (p *pursuit) chanceOfMoreThan(tokens float64) float64 {
	return chanceAbove(math.Log(tokens)-p.logOutput, max(math.Sqrt(p.logOutputVariance), usualSpread))
}

func (p *pursuit) weigh(model *Model, which part, judged, missed uint64) {
	excess := float64(missed) - float64(judged)*model.Tuning.AllowedMisses
	if excess <= 0 && p.stakes[which] == leastStake {
		return
	}
	// A low stake moves faster, or a fault after a long calm would cost many misses before it counted.
	step := stakeStep / math.Sqrt(min(p.stakes[which], 1))
	p.stakes[which] = min(max(p.stakes[which]*math.Exp(step*excess), leastStake), mostStake)
}

func (p *pursuit) judge(model *Model, which part, missed bool, now time.Time) {
	misses := uint64(oneIf(missed))
	p.own[which].Judged++
	p.own[which].Missed += misses
	p.lastJudged = now
	p.weigh(model, which, 1, misses)
}

// awaitedPart is the part of the SLO that the call's answer settles.
func (call *Call) awaitedPart() part {
	if call.Stream {
		return firstTokenPart
	}
	return totalPart
}

// judgeCall gives a request one verdict on a part. If an earlier attempt outlasted the deadline, it has had it.
func (r *Router) judgeCall(call *Call, which part, lost bool, now time.Time) {
	deadline := call.Model.SLO.part(which)
	if !call.bet.judged[which] && call.Elapsed < deadline {
		r.modelStateOf(call.Model).pursuit.judge(call.Model, which, lost || call.spentBy(now) > deadline.Seconds(), now)
	}
	call.bet.judged[which] = true
}

// judgeLost is for a request that will get no answer.
func (r *Router) judgeLost(call *Call, now time.Time) {
	for which := call.awaitedPart(); which < numParts; which++ {
		r.judgeCall(call, which, true, now)
	}
}

func (r *Router) reportVerdicts(now time.Time) (verdicts map[Pattern][numParts]Verdicts) {
	for name, state := range r.models {
		p := &state.pursuit
		if now.Sub(p.lastJudged) > reportWindow {
			continue
		}
		if verdicts == nil {
			verdicts = map[Pattern][numParts]Verdicts{}
		}
		for which := range numParts {
			p.own[which].Stake = p.stakes[which]
		}
		verdicts[name] = p.own
	}
	return verdicts
}

// absorbVerdicts takes in what a peer has judged since its last report.
func (r *Router) absorbVerdicts(from *peer) {
	for name, latest := range from.latest.Verdicts {
		model := cmp.Or(r.record.Models[string(name)], r.record.onTrial[name])
		if model == nil {
			continue
		}
		p := &r.models[name].pursuit
		counted, seen := from.verdicts[name]
		for which := range numParts {
			switch before, after := counted[which], latest[which]; {
			case !seen && after.Judged > p.own[which].Judged:
				p.stakes[which] = min(max(after.Stake, leastStake), mostStake)
			case seen && after.Judged > before.Judged && after.Missed >= before.Missed:
				p.weigh(model, which, after.Judged-before.Judged, after.Missed-before.Missed)
			}
		}
		from.verdicts[name] = latest
	}
}
