// Package report presents the results of a study as text, JSON and HTML.
package report

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"tradewind/internal/routing"
	"tradewind/internal/sim"
	"tradewind/internal/study"
)

// grid is a table as text, with its header in the first row.
type grid [][]string

// presentMark follows the strategy or value that the config has.
const presentMark = " *"

func figuresGrid(subject string, labels []string, figures []study.Figures) grid {
	rows := grid{{subject, "$/1,000", "P95 first", "P95 total", "In SLO", "Success", "Wasted", "SLO"}}
	for i, f := range figures {
		verdict := "missed"
		if f.HoldsSLO {
			verdict = "held"
		}
		rows = append(rows, []string{
			labels[i], dollars(f.CostPer1000), seconds(f.FirstTokenP95), seconds(f.TotalP95),
			percentDown(f.WithinSLO, 1), percentDown(f.Success, 2), fmt.Sprintf("%.1f%%", 100*f.Wasted), verdict,
		})
	}
	return rows
}

func backendsGrid(s *study.Study) grid {
	rows := grid{{"Backend", "$/M in, out", "First token, P95", "Prefill/s", "Token", "Up"}}
	for _, b := range s.Backends {
		start := fmt.Sprintf("%v, %v", b.FirstToken, b.FirstTokenP95)
		if b.Slots > 0 {
			start = english.Plural(b.Slots, "slot", "")
		}
		rows = append(rows, []string{
			b.Name, number(b.Price.Input) + ", " + number(b.Price.Output), start, humanize.Comma(int64(b.PrefillRate)),
			b.TokenTime.String(), number(100*b.Availability) + "%",
		})
	}
	return rows
}

// premises are the sentences that say what was simulated.
func premises(s *study.Study) []string {
	subject := fmt.Sprintf("Model %s", s.Setup.Model)
	if s.Setup.Tenant != "" {
		subject += ", as tenant " + s.Setup.Tenant
	}
	lines := []string{
		fmt.Sprintf("%s. SLO: %s. %s, seed %d.", subject, sloText(s.Model.SLO), english.Plural(len(s.Setup.Gateways), "replica", ""), s.Setup.Seed),
		fmt.Sprintf("Trace: %s, %s %s in %v, of which %v is warm-up.", s.Trace, humanize.Comma(int64(len(s.Setup.Requests))),
			english.PluralWord(len(s.Setup.Requests), "request", ""), s.Length.Round(time.Second), s.Setup.WarmUp),
	}
	for _, event := range s.Setup.Events {
		lines = append(lines, fmt.Sprintf("Fault: %s, from %v for %v.", faultText(event), event.At, event.For))
	}
	return lines
}

// assumptions are the sentences that add to backendsGrid.
func assumptions(s *study.Study) (lines []string) {
	var undescribed []string
	for _, b := range s.Backends {
		if !b.Described {
			undescribed = append(undescribed, b.Name)
		}
		var limits []string
		for i, limit := range []int{b.Limits.Concurrency, b.Limits.RPM, b.Limits.TPM} {
			if limit > 0 {
				limits = append(limits, humanize.Comma(int64(limit))+" "+[]string{"at once", "requests a minute", "tokens a minute"}[i])
			}
		}
		if limits != nil {
			lines = append(lines, fmt.Sprintf("%s answers 429 beyond %s.", b.Name, english.WordSeries(limits, "or")))
		}
	}
	if undescribed != nil {
		lines = append(lines, fmt.Sprintf("Default speeds and unlimited room are assumed for %s. Give the real ones with --backends FILE.",
			english.WordSeries(undescribed, "and")))
	}
	if s.Unpriced != nil {
		lines = append(lines, fmt.Sprintf("The config has no price for %s, so requests there count as free.", english.WordSeries(s.Unpriced, "and")))
	}
	if s.Ignored != nil {
		lines = append(lines, fmt.Sprintf("Not simulated: %s.", english.WordSeries(s.Ignored, "and")))
	}
	return lines
}

func sloText(slo routing.SLO) string {
	var parts []string
	if slo.FirstToken > 0 {
		parts = append(parts, fmt.Sprintf("first token in %v", slo.FirstToken))
	}
	if slo.Total > 0 {
		parts = append(parts, fmt.Sprintf("whole answer in %v", slo.Total))
	}
	return strings.Join(parts, " and ") + " at P95"
}

func faultText(e sim.Event) string {
	switch e.Kind {
	case sim.Surge:
		return number(e.Factor) + " times the load"
	case sim.Outage:
		return e.Backend + " fails every call"
	case sim.Hang:
		return e.Backend + " never answers"
	case sim.BrownOut:
		return fmt.Sprintf("%s is %s times slower", e.Backend, number(e.Factor))
	default:
		return fmt.Sprintf("%s charges $%s in and $%s out", e.Backend, number(e.Price.Input), number(e.Price.Output))
	}
}

func number(n float64) string { return humanize.FtoaWithDigits(n, 6) }

func dollars(amount float64) string { return fmt.Sprintf("%.4f", amount) }

// seconds shows a dash for zero, which stands for no measurement.
func seconds(s float64) string {
	if s == 0 {
		return "-"
	}
	return fmt.Sprintf("%.2fs", s)
}

// percentDown rounds down, so that a near miss is never shown as 95% or 100%.
func percentDown(share float64, decimals int) string {
	scale := math.Pow10(decimals)
	return fmt.Sprintf("%.*f%%", decimals, math.Floor(share*100*scale+1e-9)/scale)
}
