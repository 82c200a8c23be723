package report

import (
	_ "embed"
	"html/template"
	"io"
	"time"

	"tradewind/internal/study"
)

//go:embed report.html.tmpl
var pageSource string

// WriteHTML writes a page that needs no other file and runs no script.
func (c Comparison) WriteHTML(out io.Writer) error {
	page, err := template.New("page").Parse(pageSource)
	if err != nil {
		return err
	}
	var costs, shares []*plot
	addCostPlot := func(name string, slo time.Duration, latency func(study.Run) time.Duration) {
		if slo > 0 {
			costs = append(costs, c.costPlot(name, slo, latency))
		}
	}
	addCostPlot("time to first token", c.Study.Model.SLO.FirstToken, func(r study.Run) time.Duration { return r.FirstToken.P95 })
	addCostPlot("total time", c.Study.Model.SLO.Total, func(r study.Run) time.Duration { return r.Total.P95 })
	for _, run := range c.Runs {
		shares = append(shares, c.sharePlot(run))
	}
	return page.Execute(out, map[string]any{
		"Model": c.Study.Setup.Model, "Premises": premises(c.Study), "Results": c.grid(), "Findings": c.findings(),
		"Costs": costs, "Shares": shares, "Legend": shares[0].Areas, "Backends": backendsGrid(c.Study), "Assumptions": assumptions(c.Study),
	})
}
