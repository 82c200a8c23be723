package routing

import (
	"cmp"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"tradewind/internal/llm"
)

// world runs routers against imaginary backends on a fake clock.
type world struct {
	t       *testing.T
	now     time.Time
	record  *Record
	routers []*Router
	servers map[string]*server
	events  []event
	// results has each request that has ended since the last call of run.
	results  []result
	requests int
	attempts int
}

type event struct {
	at  time.Time
	act func()
}

// server answers after firstToken, and holds a slot until its tokens are out.
type server struct {
	firstToken, perToken time.Duration
	tokens               int64
	// slots is unlimited when 0. Past it, requests queue, or are turned away if rejects is set.
	slots   int
	rejects bool
	// fails is how every attempt ends, unless it is Success. hangs never answers.
	fails llm.Class
	wait  time.Duration
	hangs bool

	running, peak, seen int
	queue               []func()
}

type result struct {
	backend  string
	refusal  *llm.Error
	priority Priority
	// waited is the time to the first token.
	waited time.Duration
}

// newWorld has one model, "m", with a quick target on a backend of each name. edit adjusts the record.
func newWorld(t *testing.T, strategy Strategy, replicas int, names []string, edit func(*Record)) *world {
	t.Helper()
	w := &world{t: t, now: time.Unix(1_800_000_000, 0), servers: map[string]*server{}}
	model := &Model{Strategy: strategy, Tuning: DefaultTuning, SLO: DefaultSLO, Timeouts: DefaultTimeouts}
	w.record = &Record{Scope: Global, Attempts: 3, Backends: map[string]*Backend{}, Models: map[string]*Model{"m": model}}
	for _, name := range names {
		w.record.Backends[name] = &Backend{Cluster: name, Scope: Global, Endpoints: llm.AllEndpoints}
		model.Targets = append(model.Targets, &Target{BackendName: name, Weight: 1})
		w.servers[name] = &server{firstToken: 100 * time.Millisecond, perToken: 10 * time.Millisecond, tokens: 20}
	}
	for i := range replicas {
		w.routers = append(w.routers, NewRouter(func() time.Time { return w.now }, rand.New(rand.NewPCG(1, uint64(i)))))
	}
	w.reload(edit)
	w.every(TickInterval, func() {
		for _, router := range w.routers {
			router.Tick()
		}
	})
	w.every(250*time.Millisecond, w.share)
	return w
}

func roundTrip[T any](t *testing.T, value *T) *T {
	t.Helper()
	encoded, err := json.Marshal(value)
	copied := new(T)
	if err := cmp.Or(err, json.Unmarshal(encoded, copied)); err != nil {
		t.Fatal(err)
	}
	return copied
}

func (w *world) reload(edit func(*Record)) {
	if edit != nil {
		edit(w.record)
	}
	for _, router := range w.routers {
		record := roundTrip(w.t, w.record)
		record.Link()
		router.Load(record)
	}
}

func (w *world) share() {
	reports := make([]*Report, len(w.routers))
	for i, router := range w.routers {
		reports[i] = roundTrip(w.t, router.Report())
		if err := reports[i].Validate(); err != nil {
			w.t.Fatal(err)
		}
	}
	for i, router := range w.routers {
		others := map[string]*Report{}
		for j, report := range reports {
			if j != i {
				others[string(rune('0'+j))] = report
			}
		}
		router.Absorb(others)
	}
}

func (w *world) after(wait time.Duration, act func()) {
	at := w.now.Add(wait)
	i, _ := slices.BinarySearchFunc(w.events, at, func(e event, at time.Time) int { return cmp.Or(e.at.Compare(at), -1) })
	w.events = slices.Insert(w.events, i, event{at, act})
}

func (w *world) every(interval time.Duration, act func()) {
	w.after(interval, func() {
		act()
		w.every(interval, act)
	})
}

// run sends perSecond requests, each one of kinds in turn, for a while, and returns those that ended meanwhile.
func (w *world) run(length time.Duration, perSecond float64, kinds ...Request) []result {
	if len(kinds) == 0 {
		kinds = []Request{{Stream: true}}
	}
	end, sent := w.now.Add(length), 0
	var next func()
	next = func() {
		if w.now.Before(end) {
			w.send(kinds[sent%len(kinds)])
			sent++
			w.after(time.Duration(float64(time.Second)/perSecond), next)
		}
	}
	if perSecond > 0 {
		next()
	}
	for w.events[0].at.Before(end) {
		e := w.events[0]
		w.events, w.now = w.events[1:], e.at
		e.act()
	}
	results := w.results
	w.now, w.results = end, nil
	return results
}

func (w *world) send(req Request) {
	req.ModelName, req.Attempt = cmp.Or(req.ModelName, "m"), 1
	w.requests++
	w.try(req, w.now)
}

// flight plays the extproc's part in one attempt.
type flight struct {
	*world
	Call
	router *Router
	sent   time.Time
	over   bool
}

func (w *world) try(req Request, sent time.Time) {
	f := &flight{world: w, router: w.routers[w.routers[0].random.IntN(len(w.routers))], sent: sent}
	f.Call = Call{Request: req, Owner: f}
	if f.router.Start(&f.Call) {
		f.proceed()
	}
}

func (f *flight) Decided() { f.world.after(0, f.proceed) }
func (f *flight) Abandon() { f.world.after(0, func() { f.fail(llm.Broken, 0) }) }

func (f *flight) proceed() {
	if f.Refusal != nil {
		f.results = append(f.results, result{refusal: f.Refusal, priority: f.Priority})
		return
	}
	s := f.servers[f.Target.BackendName]
	f.attempts++
	s.seen++
	if f.FirstTokenTimeout > 0 {
		f.world.after(f.FirstTokenTimeout, func() {
			if f.list != nil && f.router.Prospect(&f.Call, llm.Broken) == Alternative {
				f.fail(llm.Broken, 0)
			}
		})
	}
	switch full := s.slots > 0 && s.running >= s.slots; {
	case s.hangs:
	case s.fails != llm.Success:
		f.world.after(5*time.Millisecond, func() { f.fail(s.fails, s.wait) })
	case full && s.rejects:
		f.world.after(5*time.Millisecond, func() { f.fail(llm.Busy, 0) })
	case full:
		s.queue = append(s.queue, func() { f.generate(s) })
	default:
		f.generate(s)
	}
}

func (f *flight) generate(s *server) {
	s.running++
	s.peak = max(s.peak, s.running)
	outcome := Outcome{Usage: llm.Usage{Input: int64(f.PromptTokens), Output: s.tokens}}
	done := result{backend: f.Target.BackendName, priority: f.Priority, waited: f.now.Add(s.firstToken).Sub(f.sent)}
	f.world.after(s.firstToken, func() {
		if f.Stream && !f.over {
			outcome.FirstToken = f.router.FirstToken(&f.Call)
		}
	})
	f.world.after(s.firstToken+time.Duration(s.tokens-1)*s.perToken, func() {
		if s.running--; len(s.queue) > 0 {
			next := s.queue[0]
			s.queue = s.queue[1:]
			next()
		}
		switch {
		case f.over:
			return
		case f.Stream:
			outcome.Streamed, outcome.Started, outcome.Tenant, outcome.Estimated = true, f.Started, f.Tenant, f.PromptTokens
			f.router.Release(&f.Call)
			f.router.Settle(f.Target, &outcome)
		default:
			f.router.End(&f.Call, &outcome)
		}
		f.over, f.results = true, append(f.results, done)
	})
}

func (f *flight) fail(class llm.Class, wait time.Duration) {
	if f.over {
		return
	}
	f.over = true
	f.router.End(&f.Call, &Outcome{Class: class, Wait: wait})
	if f.router.Prospect(&f.Call, class) == Nothing {
		f.results = append(f.results, result{refusal: f.router.FinalError(&f.Call, llm.Failure{Class: class, Status: statusOf[class]}, wait)})
		return
	}
	f.try(*f.Call.after(class), f.sent)
}

var statusOf = map[llm.Class]int{llm.Throttled: 429, llm.Busy: 503, llm.Broken: 500, llm.Misconfigured: 401}

// shareOf is the part of results that backend answered. The empty name stands for refusals.
func shareOf(results []result, backend string) float64 {
	return float64(len(by(results, backend))) / float64(len(results))
}

func by(results []result, backend string) []result {
	return slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.backend != backend })
}

func (w *world) expectShare(results []result, backend string, low, high float64) {
	w.t.Helper()
	if share := shareOf(results, backend); !(share >= low && share <= high) {
		w.t.Errorf("%q had %.3f of %d requests, want %.3f to %.3f", backend, share, len(results), low, high)
	}
}

func (w *world) status(backend string) TargetStatus {
	statuses := w.routers[0].Status()
	return statuses[slices.IndexFunc(statuses, func(s TargetStatus) bool { return s.Target.BackendName == backend })]
}

func (w *world) expectIdle() {
	w.t.Helper()
	w.run(5*time.Second, 0)
	for _, router := range w.routers {
		for _, status := range router.Status() {
			if status.FleetInFlight != 0 || router.Queued() != 0 {
				w.t.Errorf("%s has %d in flight, and %d wait", status.Target.BackendName, status.FleetInFlight, router.Queued())
			}
		}
	}
}

var (
	justA = []string{"a"}
	ab    = []string{"a", "b"}
	abc   = []string{"a", "b", "c"}
)

func target(r *Record, index int) *Target { return r.Models["m"].Targets[index] }

func priced(prices ...float64) func(*Record) {
	return func(r *Record) {
		for i, price := range prices {
			target(r, i).Price = Price{Input: price, Output: price}
		}
	}
}
