package extproc

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"tradewind/internal/routing"
)

// metrics takes every label from the config, so no client can add a series.
type metrics struct {
	attempts, tokens, errors       *prometheus.CounterVec
	firstToken                     *prometheus.HistogramVec
	fallbacks, badReports, records prometheus.Counter
	shared                         prometheus.Gauge
}

func newMetrics(registry prometheus.Registerer, router *routing.Router) *metrics {
	registry.MustRegister(targetGauges{router})
	factory := promauto.With(registry)
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "tradewind_queued", Help: "Requests that wait for room."},
		func() float64 { return float64(router.Queued()) })
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	return &metrics{
		attempts: counters("tradewind_attempts_total", "Attempts by how they ended.", "model", "backend", "outcome"),
		tokens:   counters("tradewind_tokens_total", "Tokens that backends reported.", "model", "backend", "type"),
		errors:   counters("tradewind_errors_total", "Requests that the extproc answered with an error of its own.", "code"),
		firstToken: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "tradewind_first_token_seconds", Help: "Time from dispatch to a stream's first token.",
			Buckets: prometheus.ExponentialBuckets(0.025, 2, 14),
		}, []string{"model", "backend"}),
		fallbacks:  counters("tradewind_fallback_attempts_total", "Attempts that Envoy routed by its own weights.").WithLabelValues(),
		badReports: counters("tradewind_bad_reports_total", "Shared reports that could not be read.").WithLabelValues(),
		records:    counters("tradewind_records_total", "Routing records received from xds.").WithLabelValues(),
		shared: factory.NewGauge(prometheus.GaugeOpts{
			Name: "tradewind_state_shared", Help: "1 while the store can be reached, 0 while this replica knows only its own traffic.",
		}),
	}
}

func (m *metrics) count(target *routing.Target, outcome *routing.Outcome) {
	model, backend := string(target.Model.Name), target.BackendName
	m.attempts.WithLabelValues(model, backend, outcome.Class.String()).Inc()
	if usage := outcome.Usage; usage.Input+usage.Output > 0 {
		m.tokens.WithLabelValues(model, backend, "input").Add(float64(usage.Input))
		m.tokens.WithLabelValues(model, backend, "output").Add(float64(usage.Output))
	}
}

// forget drops the series of the targets that a reload removed.
func (m *metrics) forget(before, after *routing.Record) {
	kept := map[[2]string]bool{}
	for _, target := range after.Targets() {
		kept[[2]string{string(target.Model.Name), target.BackendName}] = true
	}
	for _, target := range before.Targets() {
		if model := string(target.Model.Name); !kept[[2]string{model, target.BackendName}] {
			labels := prometheus.Labels{"model": model, "backend": target.BackendName}
			m.attempts.DeletePartialMatch(labels)
			m.tokens.DeletePartialMatch(labels)
			m.firstToken.DeletePartialMatch(labels)
		}
	}
}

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
