package spend

import (
	"maps"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	costDesc = prometheus.NewDesc("tradewind_cost_usd_total",
		"What the attempts that this replica settled cost.", []string{"tenant", "model", "backend", "usage"}, nil)
	spentDesc = prometheus.NewDesc("tradewind_budget_spent_usd",
		"The whole fleet's spend in a budget's current window.", []string{"kind", "name"}, nil)
	limitDesc = prometheus.NewDesc("tradewind_budget_usd", "A budget for each window.", []string{"kind", "name"}, nil)
)

// Describe implements prometheus.Collector.
func (*Meter) Describe(descs chan<- *prometheus.Desc) {
	descs <- costDesc
	descs <- spentDesc
	descs <- limitDesc
}

// Collect reads the meter at each scrape, which spares each request a lookup of its series.
func (m *Meter) Collect(out chan<- prometheus.Metric) {
	lifetime, accounts := m.snapshot()
	for line, totals := range lifetime {
		for usage, cost := range map[string]Amount{"reported": totals.Cost() - totals.EstimatedCost(), "estimated": totals.EstimatedCost()} {
			out <- prometheus.MustNewConstMetric(costDesc, prometheus.CounterValue, cost.USD(), line.Tenant, line.Model, line.Backend, usage)
		}
	}
	for _, a := range accounts {
		kind, name, _ := strings.Cut(string(a.id), " ")
		out <- prometheus.MustNewConstMetric(spentDesc, prometheus.GaugeValue, a.spent.USD(), kind, name)
		out <- prometheus.MustNewConstMetric(limitDesc, prometheus.GaugeValue, a.budget.USD, kind, name)
	}
}

func (m *Meter) snapshot() (lifetime sheet, accounts []account) {
	m.mu.Lock()
	defer m.mu.Unlock()
	lifetime = maps.Clone(m.retired)
	for _, s := range m.own {
		lifetime.add(s)
	}
	for _, a := range m.accounts {
		a.roll(m.clock())
		accounts = append(accounts, *a)
	}
	return lifetime, accounts
}
