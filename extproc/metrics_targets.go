package extproc

import (
	"github.com/prometheus/client_golang/prometheus"

	"tradewind/internal/routing"
)

// targetGauges reads the router's scores at each scrape.
type targetGauges struct{ router *routing.Router }

type targetGauge struct {
	desc *prometheus.Desc
	read func(routing.TargetStatus) float64
}

func gauge(name, help string, read func(routing.TargetStatus) float64) targetGauge {
	return targetGauge{prometheus.NewDesc("tradewind_target_"+name, help, []string{"model", "backend", "backend_model"}, nil), read}
}

var gauges = []targetGauge{
	gauge("in_flight", "Requests in flight through this replica.",
		func(s routing.TargetStatus) float64 { return float64(s.InFlight) }),
	gauge("fleet_in_flight", "Requests in flight through every replica.",
		func(s routing.TargetStatus) float64 { return float64(s.FleetInFlight) }),
	gauge("limit", "Declared or learned limit on requests in flight; 0 is none.",
		func(s routing.TargetStatus) float64 { return float64(s.Limit) }),
	gauge("first_token_seconds", "Smoothed time to the first token; 0 until measured.",
		func(s routing.TargetStatus) float64 { return s.FirstToken.Seconds() }),
	gauge("token_seconds", "Smoothed time between tokens; 0 until measured.",
		func(s routing.TargetStatus) float64 { return s.TokenTime.Seconds() }),
	gauge("success_ratio", "Smoothed share of attempts that succeed.",
		func(s routing.TargetStatus) float64 { return s.Success }),
	gauge("samples", "Outcomes behind the success ratio, from every replica of this region.",
		func(s routing.TargetStatus) float64 { return float64(s.Samples) }),
	gauge("down", "1 while the target is dead or paused.", func(s routing.TargetStatus) float64 {
		if s.Condition == routing.Dead || s.Condition == routing.Paused {
			return 1
		}
		return 0
	}),
	gauge("slo_first_token_seconds", "The model's target for the P95 of the first token; 0 is none.",
		func(s routing.TargetStatus) float64 { return s.Target.Model.SLO.FirstToken.Seconds() }),
	gauge("share_ratio", "Part of its usual traffic that the target gets; 0 while broken or paused.",
		func(s routing.TargetStatus) float64 { return s.Share }),
}

func (targetGauges) Describe(descs chan<- *prometheus.Desc) {
	for _, g := range gauges {
		descs <- g.desc
	}
}

func (t targetGauges) Collect(out chan<- prometheus.Metric) {
	for _, status := range t.router.Status() {
		for _, g := range gauges {
			out <- prometheus.MustNewConstMetric(g.desc, prometheus.GaugeValue, g.read(status),
				string(status.Target.Model.Name), status.Target.BackendName, status.Target.BackendModel)
		}
	}
}
