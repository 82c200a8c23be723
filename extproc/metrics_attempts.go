package extproc

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
)

// The gen_ai names and labels are those of OpenTelemetry's GenAI conventions, as Prometheus spells them.

type operation uint8

const (
	chat operation = iota
	textCompletion
	embeddings
	countTokens
	numOperations
)

var (
	operationNames = [numOperations]string{"chat", "text_completion", "embeddings", "count_tokens"}
	operationOf    = [llm.NumEndpoints]operation{llm.Completions: textCompletion, llm.Embeddings: embeddings, llm.CountTokens: countTokens}

	// The conventions' buckets end at 10 s for a first token, which a reasoning model often passes.
	firstTokenBuckets = []float64{0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 30, 120}
	tokenTimeBuckets  = []float64{0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1, 2.5}
	durationBuckets   = prometheus.ExponentialBuckets(0.01, 2, 16)

	tokenKinds = [...]struct{ name, help string }{
		{"input", "Input tokens that backends reported, cached ones included."},
		{"output", "Output tokens that backends reported."},
		{"cache_read_input", "Input tokens that backends read from their caches."},
		{"cache_write_input", "Input tokens that backends wrote to their caches."},
	}
)

// lazy is a series that is exported from its first use on. After that, a use is one atomic load.
type lazy[M prometheus.Metric] struct{ made atomic.Pointer[M] }

func (l *lazy[M]) get(create func() M) M {
	if l.made.Load() == nil {
		l.made.CompareAndSwap(nil, new(create()))
	}
	return *l.made.Load()
}

func (l *lazy[M]) collect(out chan<- prometheus.Metric) {
	if metric := l.made.Load(); metric != nil {
		out <- *metric
	}
}

// seriesKey names a model, as the config does, on a backend.
type seriesKey struct{ model, backend string }

func keyOf(target *routing.Target) seriesKey {
	return seriesKey{string(target.Model.Name), target.BackendName}
}

// targetSeries holds all that is counted under one key.
type targetSeries struct {
	seriesKey
	attempts    [llm.NumClasses]lazy[prometheus.Counter]
	byOperation [numOperations]struct {
		// durations has the successful attempts', and then the others'.
		durations             [2]lazy[prometheus.Histogram]
		firstToken, tokenTime lazy[prometheus.Histogram]
		tokens                [len(tokenKinds)]lazy[prometheus.Counter]
	}
}

func (s *targetSeries) labels(op operation) prometheus.Labels {
	return prometheus.Labels{"gen_ai_operation_name": operationNames[op], "gen_ai_request_model": s.model, "gen_ai_provider_name": s.backend}
}

func histogram(name, help string, labels prometheus.Labels, buckets []float64) prometheus.Histogram {
	return prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, ConstLabels: labels, Buckets: buckets})
}

func (s *targetSeries) noteFirstToken(endpoint llm.Endpoint, seconds float64) {
	op := operationOf[endpoint]
	s.byOperation[op].firstToken.get(func() prometheus.Histogram {
		return histogram("gen_ai_server_time_to_first_token_seconds", "Time from dispatch to a stream's first token.", s.labels(op), firstTokenBuckets)
	}).Observe(seconds)
}

func (s *targetSeries) count(o *routing.Outcome) {
	s.attempts[o.Class].get(func() prometheus.Counter {
		return prometheus.NewCounter(prometheus.CounterOpts{
			Name: "tradewind_attempts_total", Help: "Attempts by how they ended.",
			ConstLabels: prometheus.Labels{"model": s.model, "backend": s.backend, "outcome": o.Class.String()},
		})
	}).Inc()

	op, took, failed := operationOf[o.Endpoint], time.Since(o.Started), min(o.Class, 1)
	series := &s.byOperation[op]
	series.durations[failed].get(func() prometheus.Histogram {
		labels := s.labels(op)
		// A histogram for each class would multiply the series, and tradewind_attempts_total tells them apart.
		labels["error_type"] = [...]string{"", "_OTHER"}[failed]
		return histogram("gen_ai_server_request_duration_seconds", "Time from dispatch to an attempt's end.", labels, durationBuckets)
	}).Observe(took.Seconds())

	if o.Class == llm.Success && o.FirstToken > 0 && o.Usage.Output > 1 && took > o.FirstToken {
		series.tokenTime.get(func() prometheus.Histogram {
			return histogram("gen_ai_server_time_per_output_token_seconds", "Mean time between a stream's tokens.", s.labels(op), tokenTimeBuckets)
		}).Observe((took - o.FirstToken).Seconds() / float64(o.Usage.Output-1))
	}
	for kind, count := range [len(tokenKinds)]int64{o.Usage.Input, o.Usage.Output, o.Usage.Cached, o.Usage.CacheWrite} {
		if count <= 0 {
			continue
		}
		series.tokens[kind].get(func() prometheus.Counter {
			labels := s.labels(op)
			labels["gen_ai_token_modality"] = "unknown"
			return prometheus.NewCounter(prometheus.CounterOpts{
				Name: "gen_ai_client_inference_usage_" + tokenKinds[kind].name + "_tokens_total", Help: tokenKinds[kind].help, ConstLabels: labels,
			})
		}).Add(float64(count))
	}
}

func (s *targetSeries) collect(out chan<- prometheus.Metric) {
	for class := range s.attempts {
		s.attempts[class].collect(out)
	}
	for op := range s.byOperation {
		series := &s.byOperation[op]
		for _, h := range []*lazy[prometheus.Histogram]{&series.durations[0], &series.durations[1], &series.firstToken, &series.tokenTime} {
			h.collect(out)
		}
		for kind := range series.tokens {
			series.tokens[kind].collect(out)
		}
	}
}
