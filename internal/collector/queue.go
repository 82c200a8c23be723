package collector

import (
	"bytes"
	"context"
	"log/slog"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"tradewind/internal/routing"
)

const maxMetricsPage = 4 << 20

// The gauges of vLLM, SGLang and llama.cpp.
var (
	waitingGauges = []string{"vllm:num_requests_waiting", "sglang:num_queue_reqs", "llamacpp:requests_deferred"}
	runningGauges = []string{"vllm:num_requests_running", "sglang:num_running_reqs", "llamacpp:requests_processing"}
	queueGauges   = slices.Concat(waitingGauges, runningGauges)
)

type pageState uint8

const (
	pageReadable pageState = iota
	// pageFailing may pass at any moment.
	pageFailing
	// pageUseless will last until someone changes the server.
	pageUseless
)

// queueProber reads an inference server's own count of its requests.
type queueProber struct {
	*collector
	client *client
	log    *slog.Logger
	name   string
	state  pageState
}

func (p *queueProber) probe(ctx context.Context) time.Duration {
	var reading routing.QueueReading
	var state pageState
	var problem string
	if !p.queueSlots.do(ctx, p.timing.queueTimeout, func(ctx context.Context) {
		if p.client.backend.Discover {
			reading, state, problem = p.scrapeReplicas(ctx)
		} else {
			reading, state, problem = scrape(ctx, p.client)
		}
	}) {
		return 0
	}

	// The last reading is left to age when there is no new one.
	if state == pageReadable {
		p.readings.setQueue(p.name, reading, p.timing.readingLifetime)
	}
	if state != p.state {
		p.state = state
		switch state {
		case pageReadable:
			p.log.Info("backend reports its queue")
		case pageFailing:
			p.log.Warn("backend's metrics page is failing", "problem", problem)
		case pageUseless:
			p.log.Info("backend does not report its queue", "problem", problem, "retry_every", p.timing.queueBackoff)
		}
	}
	if state == pageUseless {
		return jittered(p.timing.queueBackoff)
	}
	return jittered(p.timing.queue)
}

func scrape(ctx context.Context, from *client) (reading routing.QueueReading, state pageState, problem string) {
	backend, header := from.backend, from.headers()
	// A key that travels under TLS must not be sent in the clear for the sake of a metrics page.
	if backend.URL.Scheme == "https" && backend.Probe.Metrics.Scheme != "https" {
		header = http.Header{}
	}
	header.Set("Accept", "text/plain")
	r := from.send(ctx, backend.Probe.Metrics, header, nil, maxMetricsPage+1)
	switch {
	// llama.cpp answers 501 when it was started without --metrics.
	case r.err != nil, r.status >= http.StatusInternalServerError && r.status != http.StatusNotImplemented:
		return reading, pageFailing, r.describe()
	case r.status != http.StatusOK:
		return reading, pageUseless, r.describe()
	case len(r.body) > maxMetricsPage:
		return reading, pageUseless, "the page is too large"
	}
	reading, found := parseQueue(r.body)
	if !found {
		return reading, pageUseless, "the page has no queue gauges of vLLM, SGLang or llama.cpp"
	}
	return reading, pageReadable, ""
}

// parseQueue sums each gauge over its label sets, since a server may have several models or engines.
func parseQueue(page []byte) (reading routing.QueueReading, found bool) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(queueSamples(page))
	if err != nil {
		return reading, false
	}
	sum := func(names []string) int {
		total := 0.0
		for _, name := range names {
			for _, sample := range families[name].GetMetric() {
				// NaN fails the test too.
				if value := sample.GetUntyped().GetValue(); value >= 0 && value <= math.MaxInt32 {
					total, found = total+value, true
				}
			}
		}
		return int(math.Round(total))
	}
	reading = routing.QueueReading{Waiting: sum(waitingGauges), Running: sum(runningGauges)}
	return reading, found
}

// queueSamples keeps only the lines that matter. The rest is mostly histograms, which are dear to parse, and
// one flaw anywhere in it would fail the whole page. Without their TYPE lines the samples parse as untyped.
func queueSamples(page []byte) *bytes.Buffer {
	var samples bytes.Buffer
	for line := range bytes.Lines(page) {
		if end := bytes.IndexAny(line, "{ \t"); end > 0 && slices.Contains(queueGauges, string(line[:end])) {
			samples.Write(bytes.TrimSpace(line))
			samples.WriteByte('\n')
		}
	}
	return &samples
}
