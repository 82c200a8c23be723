package collector

import "github.com/prometheus/client_golang/prometheus"

var (
	upDesc = prometheus.NewDesc("tradewind_probe_backend_up",
		"Whether the backend passes its health probe.", []string{"backend"}, nil)
	queueDesc = prometheus.NewDesc("tradewind_probe_queue_depth",
		"Requests that the backend says are waiting or running.", []string{"backend", "state"}, nil)
)

// metrics reads its gauges from the readings at each scrape, so that a series ends when its reading does.
type metrics struct {
	readings     *readings
	paidProbes   *prometheus.CounterVec
	paidDuration *prometheus.HistogramVec
}

func newMetrics(r *readings) *metrics {
	return &metrics{
		readings: r,
		paidProbes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tradewind_probe_paid_total",
			Help: "Paid one-token probes, by how they ended.",
		}, []string{"backend", "model", "outcome"}),
		paidDuration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "tradewind_probe_paid_duration_seconds",
			Help:    "Time that answered one-token probes took.",
			Buckets: prometheus.ExponentialBuckets(0.05, 2, 10),
		}, []string{"backend", "model"}),
	}
}

func (m *metrics) countPaidProbe(backend, model string, v verdict) {
	m.paidProbes.WithLabelValues(backend, model, v.outcome.String()).Inc()
	if v.outcome == answered {
		m.paidDuration.WithLabelValues(backend, model).Observe(v.took.Seconds())
	}
}

func (m *metrics) Describe(descs chan<- *prometheus.Desc) {
	descs <- upDesc
	descs <- queueDesc
	m.paidProbes.Describe(descs)
	m.paidDuration.Describe(descs)
}

func (m *metrics) Collect(samples chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		samples <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	for name, backend := range m.readings.snapshot().Backends {
		if backend.Health != nil {
			up := 0
			if backend.Health.Problem == "" {
				up = 1
			}
			gauge(upDesc, up, name)
		}
		if backend.Queue != nil {
			gauge(queueDesc, backend.Queue.Waiting, name, "waiting")
			gauge(queueDesc, backend.Queue.Running, name, "running")
		}
	}
	m.paidProbes.Collect(samples)
	m.paidDuration.Collect(samples)
}
