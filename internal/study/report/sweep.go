package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize/english"

	"tradewind/internal/routing"
	"tradewind/internal/study"
)

// Sweep is what `tradewind tune` reports.
type Sweep struct {
	Study *study.Study
	*study.Curve
}

// WriteText prints the curve and, if a value holds the SLO, the lines that choose it.
func (s Sweep) WriteText(out io.Writer) error {
	var labels []string
	for _, value := range s.Values {
		labels = append(labels, number(value))
	}
	labels[s.Present] += presentMark

	page := newTextPage(s.Study)
	page.table(figuresGrid(s.Setting, labels, s.Figures))
	page.paragraph(fmt.Sprintf("* The config's value. Each row is strategy %s under %s: the mean cost, and the worst of the other figures.",
		s.Strategy, english.Plural(s.Seeds, "seed", "")))
	if s.Best >= 0 {
		page.paragraph(fmt.Sprintf("The least cost that holds the SLO is $%s per 1,000 requests. Put these lines under model %s, in place of any strategy and tuning:",
			dollars(s.Figures[s.Best].CostPer1000), s.Study.Model.Name))
		page.blocks = append(page.blocks, "    "+strings.Join(s.Lines, "\n    "))
	}
	return page.writeTo(out)
}

// JSON is the value to encode. Its best is null if no value holds the SLO.
func (s Sweep) JSON() any {
	type point struct {
		Value float64 `json:"value"`
		study.Figures
	}
	var curve []point
	for i, value := range s.Values {
		curve = append(curve, point{value, s.Figures[i]})
	}
	var best *point
	if s.Best >= 0 {
		best = &curve[s.Best]
	}
	return struct {
		jsonPremises
		Strategy routing.Strategy `json:"strategy"`
		Setting  string           `json:"setting"`
		Seeds    int              `json:"seeds"`
		Curve    []point          `json:"curve"`
		Best     *point           `json:"best"`
		Lines    []string         `json:"config_lines,omitempty"`
	}{premisesAsJSON(s.Study), s.Strategy, s.Setting, s.Seeds, curve, best, s.Lines}
}

// Failure says that no value holds the SLO, and is nil if one does.
func (s Sweep) Failure() error {
	if s.Best >= 0 {
		return nil
	}
	nearest := 0
	for i, figures := range s.Figures {
		if figures.WithinSLO > s.Figures[nearest].WithinSLO {
			nearest = i
		}
	}
	return fmt.Errorf("no value of %s holds the SLO under %s\nthe nearest is %s, with %s of requests within it where 95%% are needed\n"+
		"try another --strategy, add capacity, or relax the SLO",
		s.Setting, s.Strategy, number(s.Values[nearest]), percentDown(s.Figures[nearest].WithinSLO, 1))
}
