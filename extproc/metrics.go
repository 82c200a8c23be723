package extproc

import (
	"cmp"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
)

// errorCodes are counted from zero, so that a rate shows the first error of each.
var errorCodes = []string{
	llm.CodeInvalidBody, llm.CodeInvalidScope, llm.CodeInvalidPriority, llm.CodeUnsupported, llm.CodeForbidden, llm.CodeUnknownModel,
	llm.CodeUnknownPath, llm.CodeTooLarge, llm.CodeRateLimited, llm.CodeBudgetExhausted, llm.CodeNoBackend, llm.CodeBackendFailed,
	llm.CodeStateUnknown, llm.CodeTimeout, llm.CodeGateway,
}

// metrics takes every label from the config, so no client can add a series.
type metrics struct {
	table                          atomic.Pointer[seriesTable]
	errors                         *prometheus.CounterVec
	fallbacks, badReports, records prometheus.Counter
	shared                         prometheus.Gauge
}

// seriesTable has the series of one record's targets. It is replaced, never changed.
type seriesTable struct {
	byKey map[seriesKey]*targetSeries
	// byIndex is by Target.Index.
	byIndex []indexedSeries
}

type indexedSeries struct {
	target *routing.Target
	series *targetSeries
}

func newMetrics(registry prometheus.Registerer, router *routing.Router) *metrics {
	factory := promauto.With(registry)
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "tradewind_queued", Help: "Requests that wait for room."},
		func() float64 { return float64(router.Queued()) })
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m := &metrics{
		errors:     counters("tradewind_errors_total", "Requests that the extproc answered with an error of its own.", "code"),
		fallbacks:  counters("tradewind_fallback_attempts_total", "Attempts that Envoy routed by its own weights.").WithLabelValues(),
		badReports: counters("tradewind_bad_reports_total", "Shared reports that could not be read.").WithLabelValues(),
		records:    counters("tradewind_records_total", "Routing records received from xds.").WithLabelValues(),
		shared: factory.NewGauge(prometheus.GaugeOpts{
			Name: "tradewind_state_shared", Help: "1 while the store can be reached, 0 while this replica knows only its own traffic.",
		}),
	}
	for _, code := range errorCodes {
		m.errors.WithLabelValues(code)
	}
	m.table.Store(&seriesTable{})
	registry.MustRegister(targetGauges{router}, m)
	return m
}

// load keeps the series of the targets that stay, and drops the others.
func (m *metrics) load(record *routing.Record) {
	before, targets := m.table.Load(), record.Targets()
	after := &seriesTable{make(map[seriesKey]*targetSeries, len(targets)), make([]indexedSeries, len(targets))}
	for _, target := range targets {
		key := keyOf(target)
		series := cmp.Or(after.byKey[key], before.byKey[key])
		if series == nil {
			series = newTargetSeries(key)
		}
		after.byKey[key], after.byIndex[target.Index] = series, indexedSeries{target, series}
	}
	m.table.Store(after)
}

// of also serves an attempt that began under an earlier record. A target that has since been removed gets series
// that are not exported.
func (m *metrics) of(target *routing.Target) *targetSeries {
	table := m.table.Load()
	if target.Index < len(table.byIndex) && table.byIndex[target.Index].target == target {
		return table.byIndex[target.Index].series
	}
	if series := table.byKey[keyOf(target)]; series != nil {
		return series
	}
	return newTargetSeries(keyOf(target))
}

func (m *metrics) count(target *routing.Target, outcome *routing.Outcome) {
	m.of(target).count(outcome)
}

// Describe sends nothing, since each series has a description of its own.
func (*metrics) Describe(chan<- *prometheus.Desc) {}

// Collect exports an operation for all of a model's targets once any has had it, so that a failover adds no series.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	byKey, inUse := m.table.Load().byKey, map[string][numOperations]bool{}
	for key, series := range byKey {
		used := inUse[key.model]
		for op := range used {
			used[op] = used[op] || series.byOperation[op].Load() != nil
		}
		inUse[key.model] = used
	}
	for key, series := range byKey {
		series.collect(out, inUse[key.model])
	}
}
