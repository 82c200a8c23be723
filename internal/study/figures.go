package study

import "tradewind/internal/sim"

// Figures are what strategies and settings are judged by. Times are in seconds, and the rest but the cost are shares.
type Figures struct {
	// CostPer1000 is in USD, for a thousand answered requests.
	CostPer1000   float64 `json:"cost_per_1000"`
	FirstTokenP95 float64 `json:"first_token_p95_seconds"`
	TotalP95      float64 `json:"total_p95_seconds"`
	WithinSLO     float64 `json:"within_slo"`
	Success       float64 `json:"success"`
	Wasted        float64 `json:"wasted_attempts"`
	HoldsSLO      bool    `json:"holds_slo"`
}

// FiguresOf sums up runs that differ only in their seed: the mean of their costs, and the worst of all else.
func FiguresOf(results ...*sim.Result) Figures {
	f := Figures{WithinSLO: 1, Success: 1, HoldsSLO: true}
	for _, r := range results {
		f.CostPer1000 += r.CostPer1000 / float64(len(results))
		f.FirstTokenP95, f.TotalP95 = max(f.FirstTokenP95, r.FirstToken.P95.Seconds()), max(f.TotalP95, r.Total.P95.Seconds())
		f.WithinSLO, f.Success, f.Wasted = min(f.WithinSLO, r.Met(), r.Success), min(f.Success, r.Success), max(f.Wasted, r.Wasted)
		f.HoldsSLO = f.HoldsSLO && r.HoldsSLO()
	}
	return f
}

// Cheapest is the index of the least cost among the figures that hold the SLO, or -1 if none does.
func Cheapest(figures []Figures) int {
	best := -1
	for i, f := range figures {
		if f.HoldsSLO && (best < 0 || f.CostPer1000 < figures[best].CostPer1000) {
			best = i
		}
	}
	return best
}
