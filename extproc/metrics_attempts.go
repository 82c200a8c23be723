package extproc

import (
	"maps"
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

// seriesKey names a model, as the config does, on a backend.
type seriesKey struct{ model, backend string }

func keyOf(target *routing.Target) seriesKey {
	return seriesKey{string(target.Model.Name), target.BackendName}
}

// targetSeries holds all that is counted under one key. Its series start at zero, ahead of any fault, since a rate
// misses the increment that creates a series.
type targetSeries struct {
	seriesKey
	attempts [llm.NumClasses]prometheus.Counter
	// byOperation is nil for what the model has never been asked to do, since most models do one thing.
	byOperation [numOperations]atomic.Pointer[operationSeries]
}

type operationSeries struct {
	// durations has the successful attempts', and then the others'.
	durations             [2]prometheus.Histogram
	firstToken, tokenTime prometheus.Histogram
	tokens                [len(tokenKinds)]prometheus.Counter
}

func newTargetSeries(key seriesKey) *targetSeries {
	s := &targetSeries{seriesKey: key}
	for class := range llm.NumClasses {
		s.attempts[class] = prometheus.NewCounter(prometheus.CounterOpts{
			Name: "tradewind_attempts_total", Help: "Attempts by how they ended.",
			ConstLabels: prometheus.Labels{"model": key.model, "backend": key.backend, "outcome": class.String()},
		})
	}
	return s
}

// of costs one atomic load after its first call.
func (s *targetSeries) of(op operation) *operationSeries {
	if s.byOperation[op].Load() == nil {
		s.byOperation[op].CompareAndSwap(nil, newOperationSeries(s.seriesKey, op))
	}
	return s.byOperation[op].Load()
}

func newOperationSeries(key seriesKey, op operation) *operationSeries {
	labels := prometheus.Labels{"gen_ai_operation_name": operationNames[op], "gen_ai_request_model": key.model, "gen_ai_provider_name": key.backend}
	with := func(name, value string) prometheus.Labels {
		more := maps.Clone(labels)
		more[name] = value
		return more
	}
	histogram := func(name, help string, labels prometheus.Labels, buckets []float64) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, ConstLabels: labels, Buckets: buckets})
	}
	s := &operationSeries{
		firstToken: histogram("gen_ai_server_time_to_first_token_seconds", "Time from dispatch to a stream's first token.", labels, firstTokenBuckets),
		tokenTime:  histogram("gen_ai_server_time_per_output_token_seconds", "Mean time between a stream's tokens.", labels, tokenTimeBuckets),
	}
	// A histogram for each class would multiply the series, and tradewind_attempts_total tells them apart.
	for failed, errorType := range [...]string{"", "_OTHER"} {
		s.durations[failed] = histogram("gen_ai_server_request_duration_seconds", "Time from dispatch to an attempt's end.",
			with("error_type", errorType), durationBuckets)
	}
	for i, kind := range tokenKinds {
		s.tokens[i] = prometheus.NewCounter(prometheus.CounterOpts{
			Name: "gen_ai_client_inference_usage_" + kind.name + "_tokens_total", Help: kind.help, ConstLabels: with("gen_ai_token_modality", "unknown"),
		})
	}
	return s
}

func (s *targetSeries) noteFirstToken(endpoint llm.Endpoint, seconds float64) {
	s.of(operationOf[endpoint]).firstToken.Observe(seconds)
}

func (s *targetSeries) count(o *routing.Outcome) {
	series, took := s.of(operationOf[o.Endpoint]), time.Since(o.Started)
	s.attempts[o.Class].Inc()
	series.durations[min(o.Class, 1)].Observe(took.Seconds())
	if o.Class == llm.Success && o.FirstToken > 0 && o.Usage.Output > 1 && took > o.FirstToken {
		series.tokenTime.Observe((took - o.FirstToken).Seconds() / float64(o.Usage.Output-1))
	}
	for kind, count := range [len(tokenKinds)]int64{o.Usage.Input, o.Usage.Output, o.Usage.Cached, o.Usage.CacheWrite} {
		if count > 0 {
			series.tokens[kind].Add(float64(count))
		}
	}
}

// collect exports the operations that are in use.
func (s *targetSeries) collect(out chan<- prometheus.Metric, inUse [numOperations]bool) {
	for _, counter := range s.attempts {
		out <- counter
	}
	for op := range numOperations {
		if !inUse[op] {
			continue
		}
		series := s.of(op)
		out <- series.durations[0]
		out <- series.durations[1]
		if op == chat || op == textCompletion {
			out <- series.firstToken
			out <- series.tokenTime
		}
		for _, counter := range series.tokens {
			out <- counter
		}
	}
}
