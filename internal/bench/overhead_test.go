//go:build bench

package bench

import (
	"flag"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"testing"
	"time"

	"tradewind/internal/rig"
	"tradewind/internal/testbed"
	"tradewind/internal/wire"
)

var (
	runs       = flag.Int("runs", 9, "runs of each case on each side")
	runTime    = flag.Duration("run-time", time.Second, "how long each run starts requests")
	caseFilter = flag.String("cases", "", "regular expression that picks cases by name, such as '^1 KB' or 'streams'")
	peer       = flag.String("peer", "", "`file` of Envoy AI Gateway's extproc, to measure beside ours")
	profile    = flag.String("profile", "", "`file` for the extproc's CPU profile over the cases, taken after the measured runs")
)

const (
	plainName, ourName = "Plain Envoy", "Tradewind"
	oneCore            = "GOMAXPROCS=1"

	answerTokens  = 200
	chunkInterval = 20 * time.Millisecond
	plainClients  = 16
	// A paced stream sends each token by itself. A brief one sends all but the first at once, so that thousands
	// of first tokens can be timed one after another.
	paced, brief = "paced", "brief"
	// accessLogDelay lets the work that follows a stream's end be charged to the run that caused it.
	accessLogDelay = 300 * time.Millisecond
)

var benchAnswer = canned{tokens: answerTokens, pace: func(r *http.Request, token int, flush func()) {
	switch {
	case r.Header.Get(streamHeader) == paced:
		flush()
		time.Sleep(chunkInterval)
	case token == 1:
		flush()
		time.Sleep(2 * time.Millisecond)
	}
}}

type benchCase struct {
	name string
	call call
	// clients is the concurrency at which CPU is measured, and zero for a case that is only timed.
	clients int
	timed   bool
}

func benchCases(t *testing.T) []benchCase {
	ask := func(size int, kind string) call {
		return benchAnswer.call("m", size, kind, "authorization", "Bearer tenant-key")
	}
	filter, err := regexp.Compile(*caseFilter)
	if err != nil {
		t.Fatalf("-cases: %v", err)
	}
	cases := slices.DeleteFunc([]benchCase{
		{"1 KB", ask(1<<10, ""), plainClients, true},
		{"32 KB", ask(32<<10, ""), plainClients, true},
		{"512 KB", ask(512<<10, ""), plainClients, true},
		{"200 chunks, 40 streams", ask(1<<10, paced), 40, false},
		{"200 chunks, 400 streams", ask(1<<10, paced), 400, false},
		{"Stream, 1 KB", ask(1<<10, brief), 0, true},
		{"Stream, 32 KB", ask(32<<10, brief), 0, true},
		{"Stream, 512 KB", ask(512<<10, brief), 0, true},
	}, func(c benchCase) bool { return !filter.MatchString(c.name) })
	if len(cases) == 0 || *runs < 1 {
		t.Fatal("-cases and -runs leave nothing to measure")
	}
	return cases
}

// side is one of the things that are compared.
type side struct {
	name   string
	client rig.Client
	// extproc is zero for plain Envoy.
	envoy, extproc int
}

func (s side) processes() []int {
	if s.extproc == 0 {
		return []int{s.envoy}
	}
	return []int{s.envoy, s.extproc}
}

// startMeasured runs a gateway with every feature on that a request can meet.
func startMeasured(t *testing.T, backend *rig.Backend) *rig.Gateway {
	return rig.Start(t, rig.Options{
		Redis: testbed.StartRedis(t), EnvoyLogLevel: "error",
		Env: []string{"TENANT_KEY=tenant-key", "BACKEND_KEY=backend-key", oneCore},
		Config: fmt.Sprintf(`
backends:
  a: {url: %[1]q, api_key: {env: BACKEND_KEY}}
  b: {url: %[1]q, api_key: {env: BACKEND_KEY}}
models:
  m:
    targets:
    - {backend: a, model: served-by-a, price: {input: 0.15, output: 0.60}}
    - {backend: b, model: served-by-b, price: {input: 0.20, output: 0.50}}
tenants: {bench: {api_keys: [{env: TENANT_KEY}]}}`, backend.URL),
	})
}

func expectNoFallback(t *testing.T, g *rig.Gateway) {
	if fallbacks := g.Envoy.Stat(`^cluster\.` + wire.FallbackCluster + `\.upstream_rq_total$`); fallbacks > 0 {
		t.Fatalf("%d attempts went by the fallback, so the figures are not the extproc's", fallbacks)
	}
}

func TestOverhead(t *testing.T) {
	cases, backend := benchCases(t), benchAnswer.start(t)
	g, baseline := startMeasured(t, backend), startPlainEnvoy(t, false, backend)
	sides := []side{{plainName, baseline.Client, baseline.envoy.PID(), 0}, {ourName, g.Client, g.Envoy.PID(), g.Extprocs[0].PID()}}
	if *peer != "" {
		sides = append(sides, startPeer(t, *peer, backend))
	}
	var measured []int
	for _, s := range sides {
		measured = append(measured, s.processes()...)
	}
	pin(t, measured...)

	var costs, latencies []comparison
	for _, c := range cases {
		if c.clients > 0 {
			costs = append(costs, compare(t, c, sides, side.measureCPU))
		}
		if c.timed {
			latencies = append(latencies, compare(t, c, sides, side.measureLatency))
		}
	}
	expectNoFallback(t, g)
	printCosts(t, costs)
	printMemory(costs)
	printLatencies(t, latencies)
	if *profile != "" {
		saveProfile(t, g, cases)
	}
}

// sample is one run's figures. The CPU times are per request.
type sample struct {
	envoy, extproc, median, p99 time.Duration
	// memory is the most bytes that the side's processes had resident.
	memory int
}

type comparison struct {
	name string
	// samples is keyed by the side's name.
	samples map[string][]sample
}

// compare takes the sides in turn and rotates their order at each run, so that a drift in the machine's speed falls on all.
func compare(t *testing.T, c benchCase, sides []side, measure func(side, *testing.T, benchCase) sample) comparison {
	samples := map[string][]sample{}
	for _, s := range sides {
		s.drive(t, c.call, max(c.clients, 1), *runTime/4) // This opens the connections and grows the heaps.
	}
	for run := range *runs {
		for turn := range sides {
			s := sides[(run+turn)%len(sides)]
			samples[s.name] = append(samples[s.name], measure(s, t, c))
		}
	}
	return comparison{c.name, samples}
}

// drive fails the test unless every reply is whole and took one attempt.
func (s side) drive(t *testing.T, c call, clients int, length time.Duration) results {
	var stagger time.Duration
	if c.stream {
		stagger = length
	}
	all := closedLoop(s.client, clients, stagger, always(c)).stopAfter(length)
	if retried := len(all.where(func(r result) bool { return r.attempts > 1 })); retried > 0 || all.lost() > 0 {
		all.printLosses("Requests lost by " + s.name)
		t.Fatalf("of %d requests, %s lost %d and retried %d", len(all), s.name, all.lost(), retried)
	}
	if c.stream {
		time.Sleep(accessLogDelay)
	}
	return all
}

func (s side) measureCPU(t *testing.T, c benchCase) sample {
	spent := func() (envoy, extproc time.Duration) {
		if s.extproc != 0 {
			extproc = cpuTime(t, s.extproc)
		}
		return cpuTime(t, s.envoy), extproc
	}
	peak := watchMemory(t, s.processes()...)
	envoyBefore, extprocBefore := spent()
	requests := time.Duration(len(s.drive(t, c.call, c.clients, *runTime)))
	envoy, extproc := spent()
	return sample{envoy: (envoy - envoyBefore) / requests, extproc: (extproc - extprocBefore) / requests, memory: peak()}
}

func (s side) measureLatency(t *testing.T, c benchCase) sample {
	all := s.drive(t, c.call, 1, *runTime)
	return sample{median: all.firstToken(0.5), p99: all.firstToken(0.99)}
}
