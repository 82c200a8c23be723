// Package sim replays requests through the production routing code, against imaginary backends on a clock of
// its own. The same setup and seed always give the same result.
package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"tradewind/internal/routing"
)

// Setup is one run. Run changes nothing in it, so runs may share its parts.
type Setup struct {
	// Record is linked. Every request asks it for Model, as Tenant.
	Record        *routing.Record
	Model, Tenant string
	// Gateways has the region of each replica, and requests are spread over them at random.
	// Unset, there is one replica, in the record's region.
	Gateways   []string
	RoundTrips RoundTrips
	// Backends describes the backend of each of the model's targets, and of its fallback's, by name.
	Backends map[string]Backend
	// Requests are in order of arrival.
	Requests []Request
	Events   []Event
	Seed     uint64
	// WarmUp is the start of the run whose requests count only in the timeline.
	WarmUp time.Duration
	// Step is the width of the timeline's points. Unset, there are about a hundred.
	Step time.Duration
	// Rival, if set, builds the policy that picks in place of the routers.
	Rival func(Fleet) Policy
	// Progress, if set, is told about a hundred times what part of the requests has arrived.
	Progress func(done float64)
}

// RoundTrips holds the time between two regions, under either order of their names. A pair left out takes none.
type RoundTrips map[[2]string]time.Duration

func (r RoundTrips) between(a, b string) time.Duration {
	return max(r[[2]string{a, b}], r[[2]string{b, a}])
}

// Backend is a shard if it has Slots, and a provider otherwise.
type Backend struct {
	Region string

	// A shard runs Slots requests at once and queues the rest. It reads one prompt at a time, at PrefillRate
	// tokens a second, and then takes TokenTime for each token, plus TokenTimePerRunning for each running request.
	Slots                          int
	PrefillRate                    float64
	TokenTime, TokenTimePerRunning time.Duration
	// ReportsQueue lets the gateways read the shard's queue depth each second, as they do from vLLM.
	ReportsQueue bool

	// A provider draws one of Timings for each request, and adds PerPromptToken for each token beyond TimedPrompt.
	Timings        []Timing
	TimedPrompt    int
	PerPromptToken time.Duration

	// CacheTokens is the size of the prefix cache. Cached tokens take no time to read.
	CacheTokens int
	// FailureRate is the share of calls that end in a quick 500.
	FailureRate float64
	Limits      HiddenLimits
}

// Timing is one measured reply.
type Timing struct{ FirstToken, PerToken time.Duration }

// HiddenLimits are those past which a backend answers 429. Zero is no limit.
type HiddenLimits struct {
	Concurrency                        int
	RequestsPerSecond, TokensPerSecond float64
}

// EventKind is what happens in an Event.
type EventKind string

// The kinds of event.
const (
	// Surge multiplies the load by Factor, with requests whose sizes are drawn from the trace.
	Surge EventKind = "surge"
	// Outage makes the backend fail every new call at once.
	Outage EventKind = "outage"
	// Hang makes the backend take new calls and never answer them.
	Hang EventKind = "hang"
	// BrownOut makes the backend Factor times slower.
	BrownOut EventKind = "brown-out"
	// PriceChange gives the backend's targets Price.
	PriceChange EventKind = "price-change"
)

// Event is a change in the world that begins At and lasts For, or to the end if that is zero.
type Event struct {
	Kind    EventKind
	At, For time.Duration
	Backend string
	Factor  float64
	Price   routing.Price
}

func (e *Event) covers(at time.Duration) bool { return at >= e.At && (e.For == 0 || at < e.At+e.For) }

// targets lists what the requests can reach: the model's targets, and then its fallback's.
func (s *Setup) targets() (*routing.Model, []*routing.Target, error) {
	access, refusal := s.Record.AccessOf(s.Tenant, "")
	if refusal != nil {
		return nil, nil, fmt.Errorf("tenant %q: %s", s.Tenant, refusal.Message)
	}
	model, refusal := s.Record.ModelFor(access, s.Model)
	if refusal != nil {
		return nil, nil, fmt.Errorf("model %q does not exist, or the tenant may not use it", s.Model)
	}
	if standby := s.Record.FallbackOf(model, access); standby != nil {
		return model, slices.Concat(model.Targets, standby.Targets), nil
	}
	return model, model.Targets, nil
}

func (s *Setup) check(targets []*routing.Target) error {
	if len(s.Requests) == 0 {
		return errors.New("there are no requests")
	}
	if !slices.IsSortedFunc(s.Requests, byArrival) {
		return errors.New("the requests are not in order of arrival")
	}
	for _, target := range targets {
		switch backend, described := s.Backends[target.BackendName]; {
		case !described:
			return fmt.Errorf("backend %q is not described", target.BackendName)
		case backend.Slots > 0 && backend.PrefillRate <= 0:
			return fmt.Errorf("backend %q has slots but no prefill rate", target.BackendName)
		case backend.Slots <= 0 && len(backend.Timings) == 0:
			return fmt.Errorf("backend %q has neither slots nor timings", target.BackendName)
		}
	}
	for _, event := range s.Events {
		reached := slices.ContainsFunc(targets, func(t *routing.Target) bool { return t.BackendName == event.Backend })
		switch {
		case !slices.Contains([]EventKind{Surge, Outage, Hang, BrownOut, PriceChange}, event.Kind):
			return fmt.Errorf("%q is no kind of event", event.Kind)
		case event.Kind != Surge && !reached:
			return fmt.Errorf("the %s names backend %q, which does not serve the model", event.Kind, event.Backend)
		case (event.Kind == Surge || event.Kind == BrownOut) && !(event.Factor >= 1):
			return fmt.Errorf("the %s needs a factor of at least 1", event.Kind)
		}
	}
	return nil
}
