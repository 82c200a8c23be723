package report

import (
	"tradewind/internal/routing"
	"tradewind/internal/sim"
	"tradewind/internal/study"
)

// jsonPremises says what was simulated. Its times are in seconds, as all in these reports are.
type jsonPremises struct {
	Model         string        `json:"model"`
	Tenant        string        `json:"tenant,omitempty"`
	SLOFirstToken float64       `json:"slo_first_token_seconds,omitempty"`
	SLOTotal      float64       `json:"slo_total_seconds,omitempty"`
	Trace         string        `json:"trace"`
	Requests      int           `json:"requests"`
	Length        float64       `json:"length_seconds"`
	WarmUp        float64       `json:"warm_up_seconds"`
	Replicas      int           `json:"replicas"`
	Seed          uint64        `json:"seed"`
	Backends      []jsonBackend `json:"backends"`
	Unpriced      []string      `json:"unpriced,omitempty"`
	Ignored       []string      `json:"not_simulated,omitempty"`
	Faults        []jsonFault   `json:"faults,omitempty"`
}

type jsonBackend struct {
	Name                string         `json:"name"`
	Described           bool           `json:"described"`
	Slots               int            `json:"slots,omitempty"`
	FirstToken          float64        `json:"first_token_seconds,omitempty"`
	FirstTokenP95       float64        `json:"first_token_p95_seconds,omitempty"`
	PrefillRate         int            `json:"prefill_rate"`
	TokenTime           float64        `json:"token_time_seconds"`
	TokenTimePerRunning float64        `json:"token_time_per_running_seconds,omitempty"`
	CacheTokens         int            `json:"cache_tokens,omitempty"`
	Availability        float64        `json:"availability"`
	Limits              routing.Limits `json:"limits,omitzero"`
}

type jsonFault struct {
	Kind    sim.EventKind `json:"kind"`
	Backend string        `json:"backend,omitempty"`
	At      float64       `json:"at_seconds"`
	For     float64       `json:"for_seconds"`
	Factor  float64       `json:"factor,omitempty"`
	Price   routing.Price `json:"price,omitzero"`
}

func premisesAsJSON(s *study.Study) jsonPremises {
	p := jsonPremises{
		Model: s.Setup.Model, Tenant: s.Setup.Tenant, SLOFirstToken: s.Model.SLO.FirstToken.Seconds(), SLOTotal: s.Model.SLO.Total.Seconds(),
		Trace: s.Trace, Requests: len(s.Setup.Requests), Length: s.Length.Seconds(), WarmUp: s.Setup.WarmUp.Seconds(),
		Replicas: len(s.Setup.Gateways), Seed: s.Setup.Seed, Unpriced: s.Unpriced, Ignored: s.Ignored,
	}
	for _, b := range s.Backends {
		p.Backends = append(p.Backends, jsonBackend{
			b.Name, b.Described, b.Slots, b.FirstToken.Seconds(), b.FirstTokenP95.Seconds(), b.PrefillRate,
			b.TokenTime.Seconds(), b.TokenTimePerRunning.Seconds(), b.CacheTokens, b.Availability, b.Limits,
		})
	}
	for _, e := range s.Setup.Events {
		p.Faults = append(p.Faults, jsonFault{e.Kind, e.Backend, e.At.Seconds(), e.For.Seconds(), e.Factor, e.Price})
	}
	return p
}
