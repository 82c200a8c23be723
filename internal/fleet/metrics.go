package fleet

import "github.com/prometheus/client_golang/prometheus"

var (
	byDeployment = []string{"deployment"}

	replicasDesc = prometheus.NewDesc("tradewind_replicas", "Replicas by phase.", []string{"deployment", "phase"}, nil)
	wantedDesc   = prometheus.NewDesc("tradewind_replicas_wanted", "Replicas that the config asks for.", byDeployment, nil)
	unplacedDesc = prometheus.NewDesc("tradewind_replicas_unplaced", "Replicas that the planner has no place for.", byDeployment, nil)
	priceDesc    = prometheus.NewDesc("tradewind_replicas_hourly_usd", "The price of the replicas that have not stopped.", byDeployment, nil)
	troubledDesc = prometheus.NewDesc("tradewind_shards_troubled", "Shards that are avoided, or whose driver fails.", nil, nil)
	leadingDesc  = prometheus.NewDesc("tradewind_reconciler_leading", "1 while this xds may start and stop replicas.", nil, nil)
)

// metrics have no label for the pool, of which there may be a thousand.
type metrics struct{ keeper *Keeper }

func (metrics) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{replicasDesc, wantedDesc, unplacedDesc, priceDesc, troubledDesc, leadingDesc} {
		descs <- desc
	}
}

func (m metrics) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	var troubled, leading float64
	for _, d := range m.keeper.report().Deployments {
		counts, unplaced := map[Phase]float64{}, 0
		for _, s := range d.Shards {
			trouble := s.Problem != "" || s.Avoided != ""
			for _, r := range s.Replicas {
				counts[r.Phase]++
				trouble = trouble || r.Phase == Stopping && r.Problem != ""
			}
			if trouble {
				troubled++
			}
		}
		for _, phase := range phases {
			gauge(replicasDesc, counts[phase], d.Name, string(phase))
		}
		if d.Shortfall != nil {
			unplaced = d.Shortfall.Wanted - d.Shortfall.Placed
		}
		gauge(wantedDesc, float64(d.Wanted), d.Name)
		gauge(unplacedDesc, float64(unplaced), d.Name)
		gauge(priceDesc, d.HourlyPrice, d.Name)
	}
	if m.keeper.mayAct() {
		leading = 1
	}
	gauge(troubledDesc, troubled)
	gauge(leadingDesc, leading)
}
