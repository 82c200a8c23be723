//go:build chaos || soak

package bench

import (
	"flag"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

var topRate = flag.Int("max-rate", 0, "the most requests a second that a run may send, for a slow or busy machine")

// limited is rate, unless the command line allows less.
func limited(rate int) int {
	if *topRate > 0 {
		return min(rate, *topRate)
	}
	return rate
}

// quick answers in 30 ms, a token at a time, so that a fault can strike in the middle of a stream.
var quick = mock.Options{FirstToken: 10 * time.Millisecond, TokenInterval: 5 * time.Millisecond, Tokens: 5}

// fleet is a model's backends, which are named a, b, c and so on.
type fleet []*rig.Backend

func backendName(index int) string { return string(rune('a' + index)) }

func startFleet(t *testing.T, backends ...mock.Options) (f fleet) {
	for i, options := range backends {
		options.Name = backendName(i)
		if options.Observe == nil {
			options.Observe = func(*http.Request, []byte) {} // The rig would keep every request.
		}
		f = append(f, rig.StartMock(t, options))
	}
	return f
}

// layout adds YAML to a config that otherwise has only addresses, and equal prices for the model "m".
type layout struct {
	// backend and target give more fields for the backend with an index.
	backend, target func(index int) string
	// backends and models are more entries, and sections is more of the top level.
	backends, models, sections string
	// favourA halves a's price, so that it has traffic to lose and to win back under any strategy that compares prices.
	favourA bool
}

func (f fleet) config(l layout) string {
	fields := func(of func(int) string, index int) string {
		if of == nil {
			return ""
		}
		return of(index)
	}
	var backends, targets strings.Builder
	for i, backend := range f {
		fmt.Fprintf(&backends, "%s: {url: %q, %s}, ", backendName(i), backend.URL, fields(l.backend, i))
		price := 1.0
		if l.favourA && i == 0 {
			price = 0.5
		}
		fmt.Fprintf(&targets, "{backend: %s, price: {input: %g, output: %[2]g}, %s}, ", backendName(i), price, fields(l.target, i))
	}
	return fmt.Sprintf("backends: {%s%s}\nmodels: {m: {targets: [%s]}, %s}\n%s", &backends, l.backends, &targets, l.models, l.sections)
}

// startGateway runs two extprocs, on a Redis of their own unless options name one.
func startGateway(t *testing.T, options rig.Options) *rig.Gateway {
	if options.Redis == nil && options.RedisURL == "" {
		options.Redis = testbed.StartRedis(t)
	}
	options.Extprocs = 2
	return rig.Start(t, options)
}

// halfStreamed asks for the answer of a mock with options.
func halfStreamed(options mock.Options, headers ...string) traffic {
	bodies := map[bool][]byte{false: []byte(rig.ChatBody("m", false)), true: []byte(rig.ChatBody("m", true))}
	return func(n int) call {
		stream := n%2 == 1
		return call{body: bodies[stream], stream: stream, tokens: options.Tokens, headers: headers}
	}
}

// fault is a way for a backend to fail. The zero mock.Fault stands for killing it.
type fault struct {
	name string
	mock mock.Fault
}

var (
	resetting = fault{"resetting", mock.Fault{Kind: mock.FaultReset}}
	erring    = fault{"returning 500", mock.Fault{Kind: mock.FaultStatus, Status: http.StatusInternalServerError}}

	faults = []fault{
		{name: "killed"},
		{"hung", mock.Fault{Kind: mock.FaultHang}},
		resetting,
		erring,
		{"returning 429", mock.Fault{Kind: mock.FaultStatus, Status: http.StatusTooManyRequests}},
		{"erring inside a 200", mock.Fault{Kind: mock.FaultErrorEvent, Status: http.StatusInternalServerError}},
		{"five times slower", mock.Fault{Kind: mock.FaultSlow, Factor: 5}},
		{"dropping connections mid-reply", mock.Fault{Kind: mock.FaultCut, After: 2}},
		{"erring mid-reply", mock.Fault{Kind: mock.FaultErrorEvent, Status: http.StatusInternalServerError, After: 2}},
		{"ending replies early", mock.Fault{Kind: mock.FaultTruncate, After: 2}},
	}
)

func (f fault) strike(backend *rig.Backend) (heal func()) {
	if f.mock.Kind == "" {
		backend.Stop()
		return backend.Start
	}
	backend.SetFault(f.mock)
	return func() { backend.SetFault(mock.Fault{}) }
}

// spell is one fault's turn: it is on for the first half.
type spell struct {
	fault
	backend     int
	from, until time.Time
}

// inflictFaults takes length to go through every fault, in each fleet at the same moments. Before each,
// victim says which backend it falls on.
func inflictFaults(length time.Duration, victim func(turn int) int, fleets ...fleet) (spells []spell) {
	start, turn := time.Now(), length/time.Duration(len(faults))
	for i, f := range faults {
		s := spell{fault: f, backend: victim(i), from: time.Now(), until: start.Add(time.Duration(i+1) * turn)}
		var heals []func()
		for _, backends := range fleets {
			heals = append(heals, f.strike(backends[s.backend]))
		}
		time.Sleep(time.Until(s.until) - turn/2)
		for _, heal := range heals {
			heal()
		}
		time.Sleep(time.Until(s.until))
		spells = append(spells, s)
	}
	return spells
}
