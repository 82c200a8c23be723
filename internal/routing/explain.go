package routing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// A rehearsal picks this often, or as often as takes it over rehearsedTargets targets in all.
	mostRehearsals   = 1000
	leastRehearsals  = 20
	rehearsedTargets = 200_000
)

// Explanation is how a request would be routed now.
type Explanation struct {
	// Model is the name or pattern in the config.
	Model    string   `json:"model,omitempty"`
	Strategy Strategy `json:"strategy,omitempty"`
	Scope    Scope    `json:"scope,omitempty"`
	// InputTokens and OutputTokens are what the costs are for.
	InputTokens  float64 `json:"input_tokens"`
	OutputTokens float64 `json:"output_tokens"`
	// Refusal is set if the request would get one of the gateway's own errors, and Waits if it would wait for room.
	Refusal *Refused `json:"refusal,omitempty"`
	Waits   bool     `json:"waits,omitempty"`
	// Picks is the number of rehearsed picks that the chances are taken over.
	Picks int `json:"picks"`
	// Candidates are the model's targets and its fallback's, the likeliest first.
	Candidates []Candidate `json:"candidates"`
}

// Refused is one of the gateway's own errors.
type Refused struct {
	Status  int    `json:"status"`
	Code    string `json:"code"`
	Message string `json:"message,omitempty"`
}

// Candidate is one target in an Explanation.
type Candidate struct {
	Model        string `json:"model"`
	Backend      string `json:"backend"`
	BackendModel string `json:"backend_model,omitempty"`
	// Chance is the share of the picks that it won.
	Chance float64 `json:"chance"`
	Cost   float64 `json:"cost_usd"`
	// FirstToken is Adaptive's forecast, or else the smoothed measure. It is zero until there is one.
	FirstToken float64 `json:"first_token_seconds,omitempty"`
	Success    float64 `json:"success"`
	InFlight   int     `json:"in_flight"`
	// Score is the strategy's own figure, of which more is better. It is unset where the strategy compared nothing.
	Score *float64 `json:"score,omitempty"`
	// Excluded says that the request may not go there, whatever the target's state.
	Excluded bool   `json:"excluded"`
	Reason   string `json:"reason,omitempty"`
}

// Explain rehearses a first attempt on a copy of what the router knows, so it neither holds up nor sways a real pick.
// output stands in for the usual length of the model's answers, unless it is zero.
func (r *Router) Explain(req Request, output float64) Explanation {
	req.Attempt = 1
	stage, reset := r.stageFor(&req, output)
	e := Explanation{InputTokens: req.PromptTokens, Candidates: []Candidate{}}
	if refusal := req.bind(stage.record); refusal != nil {
		e.Refusal = &Refused{refusal.Status, refusal.Code, refusal.Message}
		return e
	}
	e.Model, e.Strategy, e.Scope = string(req.Model.Name), req.Model.Strategy, req.Access.Scope
	e.OutputTokens = req.expected(stage.modelStateOf(req.Model).outputTokens).Output

	targets, tallies := req.targetsAndStandbys(), map[*Target]*rehearsed{}
	for _, target := range targets {
		tallies[target] = &rehearsed{}
	}
	e.Picks = min(max(rehearsedTargets/max(len(targets), 1), leastRehearsals), mostRehearsals)
	for range e.Picks {
		call := Call{Request: req}
		if e.Waits = !stage.Start(&call); call.Target != nil {
			stage.tally(&call, tallies)
		} else if refusal := call.Refusal; refusal != nil {
			e.Refusal = &Refused{refusal.Status, refusal.Code, refusal.Message}
		}
		reset()
	}
	for _, target := range targets {
		e.Candidates = append(e.Candidates, stage.describeCandidate(&req, target, tallies[target], &e))
	}
	slices.SortStableFunc(e.Candidates, func(a, b Candidate) int {
		return cmp.Or(cmp.Compare(b.Chance, a.Chance), cmp.Compare(oneIf(a.Excluded), oneIf(b.Excluded)))
	})
	return e
}

func (req *Request) targetsAndStandbys() []*Target {
	if standby := req.Record.FallbackOf(req.Model, req.Access); standby != nil {
		return slices.Concat(req.Model.Targets, standby.Targets)
	}
	return req.Model.Targets
}

// rehearsed sums what the picks made of one target.
type rehearsed struct {
	considered, scored, won float64
	merit, forecast         float64
}

func (r *Router) tally(call *Call, tallies map[*Target]*rehearsed) {
	strategy := call.Access.modelOf(call.Target).Strategy
	tallies[call.Target].won++
	for i := range r.candidates {
		c := &r.candidates[i]
		t := tallies[c.target]
		t.considered++
		if strategy == Adaptive {
			t.forecast += c.latency
		}
		if strategy == Adaptive || strategy != Ordered && len(r.candidates) > 1 {
			t.scored, t.merit = t.scored+1, t.merit+c.merit
		}
	}
}

func (r *Router) describeCandidate(req *Request, target *Target, t *rehearsed, e *Explanation) Candidate {
	state, now := r.stateOf(target), r.clock()
	c := Candidate{
		Model: string(target.Model.Name), Backend: target.BackendName, BackendModel: target.BackendModel,
		Chance: t.won / float64(e.Picks), Cost: state.priceNow(target, now).Of(req.expected(e.OutputTokens)),
		FirstToken: state.estimates[firstToken].mean, Success: state.success(now), InFlight: state.taken(),
	}
	if t.forecast > 0 {
		c.FirstToken = t.forecast / t.considered
	}
	if t.scored > 0 {
		c.Score = new(t.merit / t.scored)
	}
	if why := req.Access.exclude(target, req.Endpoint, req.Needs); why != eligible {
		c.Excluded, c.Reason = true, req.Access.reasons(req.Endpoint, req.Needs)[why]
	} else if t.considered < float64(e.Picks) || state.health(req.Endpoint, now) != ready {
		c.Reason = r.handicap(req, target, t.considered > 0, e, now)
	}
	return c
}

// handicap says why a target that the request may use was left out of some or all of the picks.
func (r *Router) handicap(req *Request, target *Target, considered bool, e *Explanation, now time.Time) string {
	state := r.stateOf(target)
	var status TargetStatus
	r.describe(&status, state, new(census), now)
	switch wait, certain := r.waitForRoom(req, target, state, now); {
	case wait > 0 && certain:
		return fmt.Sprintf("rate limited for another %s", wait.Round(100*time.Millisecond))
	case wait > 0:
		return fmt.Sprintf("full, with %d in flight", state.taken())
	case state.suspect && status.Condition == Healthy:
		return "several of its answers are overdue"
	case status.Share == 0 || state.pauses[req.Endpoint].active(now):
		return strings.TrimSuffix(string(status.Condition)+": "+strings.ReplaceAll(status.Reason, "_", " "), ": ")
	case target.Context > 0 && req.PromptTokens > float64(target.Context):
		return fmt.Sprintf("a last resort, since its context is %d tokens", target.Context)
	case e.Refusal != nil || e.Waits:
		return ""
	case target.Model.Name != req.Model.Name && !considered:
		return "used only when every target of " + e.Model + " is down"
	case status.Share < 1:
		return fmt.Sprintf("%s, at %.0f%% of its usual traffic", status.Condition, status.Share*100)
	case e.Strategy != Adaptive && state.backlog(now) > 0:
		return fmt.Sprintf("%d requests wait in its own queue", state.queue.Waiting)
	case e.Strategy == Argmin && state.success(now) < req.Model.Tuning.MinAvailability:
		return "its success is below min_availability"
	case !state.trusted():
		return "held to a few requests at once until it has answered some"
	}
	return "has had its share for now"
}

// Grounds is what a pick went by.
type Grounds struct {
	// Among counts the candidates that were compared, and LastResort says that none of them seemed sound.
	Among      int32
	LastResort bool
	// Load counts the target's requests in flight, this one included.
	Load int32
	// Queued is the wait for room. Forecast is Adaptive's, of the first token.
	Queued, Forecast time.Duration
}

// Grounds is for a call that has its Target.
func (call *Call) Grounds() Grounds {
	return Grounds{
		Among: int32(call.among), LastResort: call.rank >= doubtful, Load: int32(call.load),
		Queued: call.Started.Sub(call.arrived), Forecast: seconds(call.bet.expected),
	}
}

// Ended counts the replica's attempts that the target has answered or failed.
func (t *TargetReport) Ended() uint64 { return t.Tallies[failureRate].Count }
