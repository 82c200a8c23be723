package sim

import (
	"cmp"
	"math"
	"slices"
	"time"

	"tradewind/internal/routing"
)

// sloShare is the share of requests that must meet each part of an SLO.
const sloShare = 0.95

// Result describes the requests that arrived after the warm-up.
type Result struct {
	Requests int `json:"requests"`
	// Cost is in USD, and counts answers only. CostPer1000 is for a thousand of them.
	Cost        float64 `json:"cost"`
	CostPer1000 float64 `json:"cost_per_1000"`
	// Success is the share of requests that were answered.
	Success float64 `json:"success"`
	// FirstToken is over streams and Total over all requests, both from the request's arrival.
	FirstToken Latency `json:"first_token"`
	Total      Latency `json:"total"`
	// Wasted is the share of attempts that brought no answer.
	Wasted float64 `json:"wasted"`
	// CacheHitRate is the share of the answered prompts' tokens that were cached.
	CacheHitRate float64 `json:"cache_hit_rate"`
	// Targets has the model's targets and then its fallback's.
	Targets []TargetResult `json:"targets"`
	// Timeline includes the warm-up.
	Timeline []Point `json:"timeline"`
}

// Latency is one part of the SLO.
type Latency struct {
	// Met is the share of requests within it, of which a failed one is never part. It is 1 if the SLO lacks the part.
	Met float64 `json:"met"`
	// P50 and P95 are over the answered requests.
	P50 time.Duration `json:"p50"`
	P95 time.Duration `json:"p95"`
}

// TargetResult is one target's part.
type TargetResult struct {
	Backend string  `json:"backend"`
	Share   float64 `json:"share"`
	Cost    float64 `json:"cost"`
	// Busy is the mean share of a shard's slots in use, over the whole run.
	Busy float64 `json:"busy"`
}

// Point describes the requests that arrived in one step of time, which starts At.
type Point struct {
	At       time.Duration `json:"at"`
	Requests int           `json:"requests"`
	// Answered counts by target, in the order of Result.Targets. The rest failed.
	Answered []int `json:"answered"`
	// Met counts the answers within every part of the SLO.
	Met  int     `json:"met"`
	Cost float64 `json:"cost"`
}

// Met is the lower of the shares that meet each part of the SLO.
func (r *Result) Met() float64 { return min(r.FirstToken.Met, r.Total.Met) }

// HoldsSLO reports whether 95% of requests were answered, and met each part of the SLO.
func (r *Result) HoldsSLO() bool { return min(r.Met(), r.Success) >= sloShare }

type tally struct {
	run                *run
	step               time.Duration
	sum                Result
	streams, attempts  int
	prompt, cached     int
	answers            []int
	firstTokens, total []time.Duration
}

func newTally(r *run, requests []Request) *tally {
	length, targets := requests[len(requests)-1].At, r.fleet.Targets
	t := &tally{run: r, step: cmp.Or(r.setup.Step, max((length/100).Round(time.Second), time.Second)), answers: make([]int, len(targets))}
	for _, target := range targets {
		t.sum.Targets = append(t.sum.Targets, TargetResult{Backend: target.BackendName})
	}
	for at := time.Duration(0); at <= length; at += t.step {
		t.sum.Timeline = append(t.sum.Timeline, Point{At: at, Answered: make([]int, len(targets))})
	}
	return t
}

func (t *tally) counts(request *Request) bool { return request.At >= t.run.setup.WarmUp }

func (t *tally) attempted(request *Request) {
	if t.counts(request) {
		t.attempts++
	}
}

func (t *tally) failed(request *Request) { t.ended(request) }

func (t *tally) ended(request *Request) *Point {
	point := &t.sum.Timeline[request.At/t.step]
	point.Requests++
	if t.counts(request) {
		if t.sum.Requests++; !request.Plain {
			t.streams++
		}
	}
	return point
}

func (t *tally) answered(f *flight) {
	request, slo := f.Request, t.run.fleet.Model.SLO
	cost := f.price.Of(routing.Tokens{Input: float64(request.Prompt), Cached: float64(f.cached), Output: float64(request.Output)})
	firstToken, total := f.Sent+f.FirstToken-request.At, t.run.now-request.At

	point := t.ended(request)
	point.Answered[f.Target]++
	point.Cost += cost
	if (request.Plain || within(firstToken, slo.FirstToken)) && within(total, slo.Total) {
		point.Met++
	}
	if !t.counts(request) {
		return
	}
	t.answers[f.Target]++
	t.sum.Targets[f.Target].Cost += cost
	t.sum.Cost += cost
	t.prompt, t.cached, t.total = t.prompt+request.Prompt, t.cached+f.cached, append(t.total, total)
	if !request.Plain {
		t.firstTokens = append(t.firstTokens, firstToken)
	}
}

func within(took, slo time.Duration) bool { return slo == 0 || took <= slo }

func (t *tally) result() *Result {
	result, slo, answers := t.sum, t.run.fleet.Model.SLO, len(t.total)
	result.CostPer1000 = 1000 * result.Cost / float64(max(answers, 1))
	result.Success, result.Wasted = ratio(answers, result.Requests), ratio(t.attempts-answers, t.attempts)
	result.FirstToken, result.Total = latencyOf(t.firstTokens, t.streams, slo.FirstToken), latencyOf(t.total, result.Requests, slo.Total)
	result.CacheHitRate = ratio(t.cached, t.prompt)
	for i, s := range t.run.servers {
		s.addRunning(0)
		result.Targets[i].Share, result.Targets[i].Busy = ratio(t.answers[i], answers), ratio(s.slotTime, time.Duration(s.Slots)*t.run.now)
	}
	return &result
}

func latencyOf(times []time.Duration, requests int, slo time.Duration) Latency {
	slices.Sort(times)
	latency := Latency{Met: 1}
	if slo > 0 && requests > 0 {
		met, _ := slices.BinarySearch(times, slo+1)
		latency.Met = ratio(met, requests)
	}
	if len(times) > 0 {
		quantile := func(q float64) time.Duration { return times[int(math.Ceil(q*float64(len(times))))-1] }
		latency.P50, latency.P95 = quantile(0.5), quantile(sloShare)
	}
	return latency
}

func ratio[N ~int | ~int64](part, whole N) float64 {
	if whole == 0 {
		return 0
	}
	return float64(part) / float64(whole)
}
