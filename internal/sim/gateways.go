package sim

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
)

const (
	shareInterval  = 250 * time.Millisecond
	scrapeInterval = time.Second
)

// gateways drives one production Router for each replica, with the calls that an extproc makes.
type gateways struct {
	*run
	routers []*routing.Router
	names   []string
	// reports has each replica's latest, as Redis would.
	reports map[string]*routing.Report
}

func newGateways(r *run) *gateways {
	g := &gateways{run: r, reports: map[string]*routing.Report{}}
	// A time that keeps its monotonic reading is several times quicker to subtract.
	epoch := time.Now()
	epoch = epoch.Add(time.Unix(1_800_000_000, 0).Sub(epoch))
	for i := range r.fleet.Gateways {
		random := rand.New(rand.NewPCG(r.setup.Seed, routerStream+uint64(i)))
		g.routers = append(g.routers, routing.NewRouter(func() time.Time { return epoch.Add(r.now) }, random))
		g.names = append(g.names, strconv.Itoa(i))
	}
	g.reprice(r.record)
	r.every(routing.TickInterval, func() {
		for _, router := range g.routers {
			router.Tick()
		}
	})
	for i := range g.routers {
		// Replicas do not share in step, so what one hears is up to a whole interval old.
		r.after(shareInterval*time.Duration(i)/time.Duration(len(g.routers)), func() { r.every(shareInterval, func() { g.share(i) }) })
	}
	if slices.ContainsFunc(r.servers, func(s *server) bool { return s.ReportsQueue }) {
		r.every(scrapeInterval, g.scrape)
	}
	return g
}

func (g *gateways) reprice(record *routing.Record) {
	for i, router := range g.routers {
		regional := *record
		regional.Region = g.fleet.Gateways[i]
		router.Load(&regional)
	}
}

func (g *gateways) share(replica int) {
	router, name := g.routers[replica], g.names[replica]
	delete(g.reports, name)
	var own *routing.Report
	if len(g.routers) > 1 {
		own = router.Report()
	}
	if router.Absorb(g.reports); own != nil {
		g.reports[name] = own
	}
}

func (g *gateways) scrape() {
	readings := &routing.Readings{Backends: map[string]routing.BackendReading{}}
	for i, s := range g.servers {
		if s.ReportsQueue {
			queue := &routing.QueueReading{Waiting: len(s.queue), Running: s.running}
			readings.Backends[g.fleet.Targets[i].BackendName] = routing.BackendReading{Queue: queue}
		}
	}
	for _, router := range g.routers {
		router.AbsorbReadings(readings)
	}
}

func (g *gateways) start(f *flight) {
	request, tenant := f.Request, g.setup.Tenant
	f.call.Owner, f.call.Request = f, routing.Request{
		Tenant: tenant, ModelName: g.setup.Model, Stream: !request.Plain, PromptTokens: float64(request.Prompt),
		Affinity: request.affinity(), Attempt: len(f.Tried) + 1, Tried: f.call.Tried, Elapsed: g.now - request.At,
	}
	if g.routers[f.Gateway].Start(&f.call) {
		f.proceed()
	}
}

// Decided and Abandon run under the router's lock, so they only put things on the agenda.
func (f *flight) Decided() { f.run.after(0, f.proceed) }
func (f *flight) Abandon() { f.run.after(0, func() { f.fail(llm.Broken) }) }

func (f *flight) proceed() {
	if f.call.Refusal != nil {
		f.finish(false)
		return
	}
	f.send(f.run.indexOf[f.call.Target.Index], f.call.FirstTokenTimeout)
}

func (g *gateways) firstToken(f *flight) { g.routers[f.Gateway].FirstToken(&f.call) }

func (g *gateways) succeeded(f *flight) {
	router, call := g.routers[f.Gateway], &f.call
	outcome := routing.Outcome{Class: llm.Success, Usage: f.usage()}
	if !call.Stream {
		router.End(call, &outcome)
		return
	}
	outcome.Streamed, outcome.FirstToken, outcome.Started = true, f.FirstToken, call.Started
	outcome.Tenant, outcome.Estimated = call.Tenant, call.PromptTokens
	router.Release(call)
	router.Settle(call.Target, &outcome)
}

func (g *gateways) failed(f *flight, class llm.Class) bool {
	router := g.routers[f.Gateway]
	router.End(&f.call, &routing.Outcome{Class: class})
	return router.Prospect(&f.call, class) != routing.Nothing
}

func (g *gateways) hasAlternative(f *flight) bool {
	return g.routers[f.Gateway].Prospect(&f.call, llm.Broken) == routing.Alternative
}
