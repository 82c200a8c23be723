// Package study turns a user's config and trace into simulations, to compare strategies or to tune one.
package study

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"tradewind/internal/config"
	"tradewind/internal/llm"
	"tradewind/internal/routing"
	"tradewind/internal/sim"
	"tradewind/xds"
)

const mostReplicas = 64

// Options are a study's inputs, as the command line gives them. Errors name them by their flags.
type Options struct {
	ConfigFile string
	// BackendsFile describes the backends. Those that it leaves out, or all without it, get the default profile.
	BackendsFile string
	// TraceFile is empty for a synthetic trace.
	TraceFile string
	Synthetic sim.Synthetic
	// Model is by default the one with the most targets. Without Tenant, no tenant's boundary or limits apply.
	Model, Tenant string
	Replicas      int
	// Load multiplies the trace's rate.
	Load   float64
	Faults []string
	Seed   uint64
	// WarmUp is by default a tenth of the trace, and a minute at most.
	WarmUp *time.Duration
}

// Study is one model's traffic, backends and faults, ready to be run under any strategy.
type Study struct {
	Model *routing.Model
	// Trace says where the requests came from, and Length is the time over which they arrive.
	Trace    string
	Length   time.Duration
	Backends []Backend
	// Unpriced names the backends whose targets state no price, and so count as free.
	Unpriced []string
	// Ignored names what the config has that bears on cost and is not simulated.
	Ignored []string
	Setup   sim.Setup

	// targets are those that the requests may reach, the fallback's included.
	targets []*routing.Target
}

// New reads and checks all that options name.
func New(options Options) (*Study, error) {
	if options.Replicas < 1 || options.Replicas > mostReplicas {
		return nil, fmt.Errorf("--replicas must be from 1 to %d", mostReplicas)
	}
	cfg, err := config.LoadOffline(options.ConfigFile)
	if err != nil {
		return nil, err
	}
	record := xds.BuildRecord(cfg, cfg.Gateway.Region)
	s := &Study{Setup: sim.Setup{
		Record: record, Tenant: options.Tenant, Seed: options.Seed, Gateways: slices.Repeat([]string{record.Region}, options.Replicas),
	}}
	if err := s.chooseModel(options.Model); err != nil {
		return nil, err
	}
	s.settlePrices(cfg)
	if err := s.describeBackends(cfg, options.BackendsFile); err != nil {
		return nil, err
	}
	if err := s.loadTrace(options); err != nil {
		return nil, err
	}
	s.Setup.WarmUp = min(s.Length/10, time.Minute).Round(time.Second)
	if options.WarmUp != nil {
		if s.Setup.WarmUp = *options.WarmUp; s.Setup.WarmUp < 0 || s.Setup.WarmUp > s.Length {
			return nil, fmt.Errorf("--warm-up must be from 0s to the trace's length, which is %v", s.Length.Truncate(time.Second))
		}
	}
	for _, fault := range options.Faults {
		if err := s.addFault(fault); err != nil {
			return nil, fmt.Errorf("--fault %s: %w", fault, err)
		}
	}
	return s, nil
}

func (s *Study) chooseModel(name string) error {
	record, tenant := s.Setup.Record, s.Setup.Tenant
	switch {
	case tenant == "":
		record.Tenants = nil
	case len(record.Tenants) == 0:
		return errors.New("--tenant: the config has no tenants")
	case !record.Knows(tenant):
		return fmt.Errorf("--tenant: the config has no tenant %q; it has %s", tenant, listed(maps.Keys(record.Tenants)))
	}
	access, refusal := record.AccessOf(tenant, "")
	if refusal != nil {
		return fmt.Errorf("--tenant %s: %s", tenant, refusal.Message)
	}
	allowed := slices.DeleteFunc(slices.Sorted(maps.Keys(record.Models)), func(name string) bool { return !access.AllowsModel(name) })
	if len(allowed) == 0 && name == "" {
		return fmt.Errorf("name a model that tenant %s may use, with --model", tenant)
	}
	if name == "" {
		name = slices.MaxFunc(allowed, func(a, b string) int {
			return cmp.Compare(len(record.Models[a].Targets), len(record.Models[b].Targets))
		})
	}
	if s.Model, refusal = record.ModelFor(access, name); refusal != nil {
		return fmt.Errorf("--model: %q is not among the models that may be asked for: %s", name, listed(slices.Values(allowed)))
	}
	s.Setup.Model, s.targets = name, slices.Clone(s.Model.Targets)
	if fallback := record.FallbackOf(s.Model, access); fallback != nil {
		s.targets = append(s.targets, fallback.Targets...)
	}
	s.targets = slices.DeleteFunc(s.targets, func(t *routing.Target) bool { return !access.Allows(t, llm.Chat) })
	if len(s.targets) == 0 {
		return fmt.Errorf("no target of model %q may serve these requests, which are simulated as chat completions", name)
	}
	return nil
}

// settlePrices takes from the routers the parts of a price that the simulator does not bill, so that they steer by what is counted.
func (s *Study) settlePrices(cfg *config.Config) {
	ignore := func(what string, present bool) {
		if present && !slices.Contains(s.Ignored, what) {
			s.Ignored = append(s.Ignored, what)
		}
	}
	for _, target := range s.targets {
		price := &target.Price
		ignore("prices by time of day", len(target.TimedPrices) > 0)
		ignore("transfer prices", price.Transfer > 0)
		ignore("cold-start fees", price.ColdStart > 0)
		target.TimedPrices, price.Transfer, price.ColdStart, price.ColdAfter = nil, 0, 0, 0
	}
	ignore("prices.url", cfg.Prices.URL != "")
	ignore("budgets", s.Setup.Record.AnyBudget())
	for _, target := range cfg.Models[string(s.Model.Name)].Targets {
		if target.Tariff.Input == nil {
			s.Unpriced = append(s.Unpriced, target.Backend)
		}
	}
}

func listed(names iter.Seq[string]) string { return strings.Join(slices.Sorted(names), ", ") }
