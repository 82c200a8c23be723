package report

import (
	"fmt"
	"io"
	"slices"

	"tradewind/internal/routing"
	"tradewind/internal/study"
)

// Comparison is what `tradewind simulate` reports.
type Comparison struct {
	Study *study.Study
	Runs  []study.Run
}

// WriteText prints tables that fit 80 columns.
func (c Comparison) WriteText(out io.Writer) error {
	page := newTextPage(c.Study)
	page.table(c.grid())
	page.paragraph(c.findings()...)
	return page.writeTo(out)
}

// JSON is the value to encode.
func (c Comparison) JSON() any {
	type target struct {
		Backend string  `json:"backend"`
		Share   float64 `json:"share"`
		Cost    float64 `json:"cost"`
	}
	type run struct {
		Strategy routing.Strategy `json:"strategy"`
		Requests int              `json:"requests"`
		study.Figures
		CacheHitRate float64  `json:"cache_hit_rate"`
		Targets      []target `json:"targets"`
	}
	var runs []run
	for _, r := range c.Runs {
		var targets []target
		for _, t := range r.Targets {
			targets = append(targets, target{t.Backend, t.Share, t.Cost})
		}
		runs = append(runs, run{r.Strategy, r.Requests, study.FiguresOf(r.Result), r.CacheHitRate, targets})
	}
	return struct {
		jsonPremises
		CombinedAvailability float64 `json:"combined_availability"`
		Strategies           []run   `json:"strategies"`
	}{premisesAsJSON(c.Study), c.Study.CombinedAvailability(), runs}
}

func (c Comparison) figures() (figures []study.Figures) {
	for _, run := range c.Runs {
		figures = append(figures, study.FiguresOf(run.Result))
	}
	return figures
}

// present is the index of the config's own strategy, or -1 if it was not run.
func (c Comparison) present() int {
	return slices.IndexFunc(c.Runs, func(r study.Run) bool { return r.Strategy == c.Study.Model.Strategy })
}

func (c Comparison) grid() grid {
	var labels []string
	for _, run := range c.Runs {
		labels = append(labels, string(run.Strategy))
	}
	if present := c.present(); present >= 0 {
		labels[present] += presentMark
	}
	return figuresGrid("Strategy", labels, c.figures())
}

func (c Comparison) findings() (lines []string) {
	if c.present() >= 0 {
		lines = append(lines, "* The config's strategy.")
	}
	if best := study.Cheapest(c.figures()); best < 0 {
		lines = append(lines, "No strategy that was run holds the SLO.")
	} else if len(c.Runs) > 1 && len(c.Study.Unpriced) == 0 {
		lines = append(lines, fmt.Sprintf("The least cost that holds the SLO is $%s per 1,000 requests, under %s.",
			dollars(c.Runs[best].CostPer1000), c.Runs[best].Strategy))
	}
	run := c.Runs[max(c.present(), 0)]
	return append(lines, fmt.Sprintf("Availability: %s by 1 − ∏(1 − Aⱼ), %s simulated under %s.",
		percentDown(c.Study.CombinedAvailability(), 4), percentDown(run.Success, 4), run.Strategy))
}
