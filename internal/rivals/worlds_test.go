package rivals

import (
	"cmp"
	"slices"
	"time"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
	"tradewind/internal/sim"
)

const (
	warmUp = time.Minute
	phase  = 200 * time.Second
	// runLength is the warm-up and three phases, of which the second has the fault.
	runLength = warmUp + 3*phase
)

// member is a backend with its price.
type member struct {
	name  string
	price routing.Price
	sim.Backend
}

// world is a fleet, in rising order of price, with its load and SLO.
type world struct {
	name    string
	members []member
	slo     routing.SLO
	trace   func(seed uint64) []sim.Request
}

func price(input, output float64) routing.Price {
	return routing.Price{Input: input, Cached: input, CacheWrite: input, Output: output}
}

func ms(value float64) time.Duration { return time.Duration(value * float64(time.Millisecond)) }

func shard(region string, price routing.Price, slots int, prefillRate, tokenMs, perRunningMs float64) member {
	return member{"shard-" + region, price, sim.Backend{
		Region: region, Slots: slots, PrefillRate: prefillRate, TokenTime: ms(tokenMs), TokenTimePerRunning: ms(perRunningMs),
	}}
}

func shards() []member {
	return []member{
		shard("east", price(0.010, 0.030), 48, 10_000, 18, 0.3),
		shard("west", price(0.011, 0.033), 32, 8_000, 20, 0.4),
		shard("europe", price(0.012, 0.036), 16, 5_000, 28, 0.6),
	}
}

// providers have list prices for Llama 3.3 70B, the timings of the named set, and limits that are made up.
func providers(timings func(set string) []sim.Timing) []member {
	provider := func(name, region, set string, price routing.Price, promptMs float64, limits sim.HiddenLimits) member {
		return member{name, price, sim.Backend{
			Region: region, Timings: timings(set), TimedPrompt: 550, PerPromptToken: ms(promptMs), FailureRate: 0.005, Limits: limits,
		}}
	}
	return []member{
		provider("deepinfra", "west", "fireworks", price(0.10, 0.32), 0.15, sim.HiddenLimits{Concurrency: 32}),
		provider("nebius", "europe", "perplexity", price(0.13, 0.40), 0.12, sim.HiddenLimits{TokensPerSecond: 8000}),
		provider("groq", "west", "groq", price(0.59, 0.79), 0.04, sim.HiddenLimits{RequestsPerSecond: 15}),
		provider("bedrock", "east", "bedrock", price(0.72, 0.72), 0.08, sim.HiddenLimits{Concurrency: 600}),
		provider("together", "west", "together", price(0.88, 0.88), 0.06, sim.HiddenLimits{RequestsPerSecond: 100}),
	}
}

var scenarios = []string{"steady", "surge", "outage", "hang", "brown-out", "price change", "tight"}

func (w *world) setup(scenario string, seed uint64) *sim.Setup {
	model := &routing.Model{Strategy: routing.Adaptive, Tuning: routing.DefaultTuning, SLO: w.slo, Timeouts: routing.DefaultTimeouts}
	record := &routing.Record{Scope: routing.Global, Attempts: 3, Backends: map[string]*routing.Backend{}, Models: map[string]*routing.Model{"m": model}}
	setup := &sim.Setup{
		Record: record, Model: "m", Gateways: []string{"east", "west", "europe"}, Backends: map[string]sim.Backend{},
		RoundTrips: sim.RoundTrips{{"east", "west"}: ms(68), {"east", "europe"}: ms(85), {"west", "europe"}: ms(135)},
		Requests:   w.trace(seed), Seed: seed, WarmUp: warmUp,
	}
	for _, m := range w.members {
		record.Backends[m.name] = &routing.Backend{Cluster: m.name, Scope: routing.Global, Endpoints: llm.AllEndpoints}
		model.Targets = append(model.Targets, &routing.Target{BackendName: m.name, Price: m.price, Weight: 1})
		setup.Backends[m.name] = m.Backend
	}
	record.Link()
	w.stage(scenario, setup)
	return setup
}

func (w *world) stage(scenario string, setup *sim.Setup) {
	providers := slices.DeleteFunc(slices.Clone(w.members), func(m member) bool { return m.Slots > 0 })
	fault := sim.Event{Kind: sim.EventKind(scenario), At: warmUp + phase, For: phase, Backend: w.members[0].name}
	switch scenario {
	case "steady":
	case "price change":
		cheapest, dearest := providers[0], providers[len(providers)-1]
		setup.Events = []sim.Event{
			{Kind: sim.PriceChange, At: fault.At, Backend: cheapest.name, Price: dearest.price},
			{Kind: sim.PriceChange, At: fault.At, Backend: dearest.name, Price: cheapest.price},
		}
	case "tight":
		for _, m := range providers[:min(3, len(providers)-1)] {
			m.Limits = sim.HiddenLimits{
				Concurrency: m.Limits.Concurrency / 4, RequestsPerSecond: m.Limits.RequestsPerSecond / 4, TokensPerSecond: m.Limits.TokensPerSecond / 4,
			}
			setup.Backends[m.name] = m.Backend
		}
	default:
		fault.Factor = cmp.Or(map[sim.EventKind]float64{sim.Surge: 3}[fault.Kind], 5)
		setup.Events = []sim.Event{fault}
	}
}

// officeWorld has one free GPU server, two providers, a light load of which half is not streamed, and both parts of the SLO.
func officeWorld(timings func(string) []sim.Timing) *world {
	own, all := shard("east", price(0, 0), 8, 6000, 15, 0.5), providers(timings)
	own.ReportsQueue = true
	return &world{
		name: "office", members: []member{own, all[0], all[4]}, slo: routing.SLO{FirstToken: 2 * time.Second, Total: 15 * time.Second},
		trace: func(seed uint64) []sim.Request {
			return sim.Synthetic{Length: runLength, PerSecond: 4, PlainShare: 0.5, Seed: seed}.Generate()
		},
	}
}

// burstyWorld has bursts of long prompts with short answers, as retrieval and code completion do.
func burstyWorld(timings func(string) []sim.Timing) *world {
	return &world{
		name: "bursty", members: slices.Concat(shards()[:2], providers(timings)), slo: routing.SLO{FirstToken: 1500 * time.Millisecond},
		trace: func(seed uint64) []sim.Request {
			return sim.Synthetic{Length: runLength, PerSecond: 12, Prompt: 3000, Output: 60, Burstiness: 0.7, Seed: seed}.Generate()
		},
	}
}

// cachingWorld has four like shards with prefix caches, and a provider to spill to. A cached token costs a tenth.
func cachingWorld(timings func(string) []sim.Timing, cacheTokens int, trace func(uint64) []sim.Request) *world {
	w := &world{name: "caching", slo: routing.SLO{FirstToken: 5 * time.Second}, trace: trace}
	for i, region := range []string{"east", "east", "west", "europe"} {
		m := shard(region, price(0.010, 0.030), 32, 20_000, 18, 0.3)
		m.name += string(rune('1' + i))
		w.members = append(w.members, m)
	}
	w.members = append(w.members, providers(timings)[3])
	for i := range w.members {
		m := &w.members[i]
		m.CacheTokens, m.price.Cached = cacheTokens, m.price.Input/10
	}
	return w
}
