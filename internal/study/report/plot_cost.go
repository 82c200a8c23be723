package report

import (
	"cmp"
	"math"
	"slices"
	"time"

	"tradewind/internal/study"
)

const labelWidth, labelHeight = 75, 15

// costPlot has a logarithmic time axis, since a strategy that swamps a backend is slower by orders of magnitude.
func (c Comparison) costPlot(name string, slo time.Duration, latency func(study.Run) time.Duration) *plot {
	p := newPlot("Cost against P95 "+name, "P95 "+name+" (logarithmic)", "USD per 1,000 requests", 900, 340)
	runs := slices.DeleteFunc(slices.Clone(c.Runs), func(r study.Run) bool { return latency(r) == 0 })
	if len(runs) == 0 {
		return nil
	}
	low, high, dearest := slo.Seconds(), slo.Seconds(), 0.0
	for _, run := range runs {
		low, high, dearest = min(low, latency(run).Seconds()), max(high, latency(run).Seconds()), max(dearest, run.CostPer1000)
	}
	margin := max(math.Pow(high/low, 0.12), 1.5)
	low, high, dearest = low/margin, high*margin, cmp.Or(1.1*dearest, 1)
	xOf := func(s float64) float64 { return p.x(math.Log(s/low) / math.Log(high/low)) }

	for decade := math.Pow10(int(math.Floor(math.Log10(low)))); decade <= high; decade *= 10 {
		for _, at := range []float64{decade, 2 * decade, 5 * decade} {
			if at >= low && at <= high {
				p.XTicks = append(p.XTicks, mark{xOf(at), number(at) + "s"})
			}
		}
	}
	for _, cost := range roundSteps(dearest) {
		p.YTicks = append(p.YTicks, mark{p.y(cost / dearest), number(cost)})
	}
	p.Rules = []mark{{xOf(slo.Seconds()), "SLO"}}
	slices.SortStableFunc(runs, func(a, b study.Run) int { return cmp.Compare(a.CostPer1000, b.CostPer1000) })
	for _, run := range runs {
		p.Dots = append(p.Dots, dot{X: xOf(latency(run).Seconds()), Y: p.y(run.CostPer1000 / dearest), Label: string(run.Strategy), Held: run.HoldsSLO()})
	}
	p.placeLabels()
	return p
}

// placeLabels puts each label to the right of its dot, as near to its height as the other dots and labels allow.
func (p *plot) placeLabels() {
	for i := range p.Dots {
		d := &p.Dots[i]
		isTaken := func(y float64) bool {
			return slices.ContainsFunc(p.Dots, func(other dot) bool {
				onDot := other.X > d.X+labelHeight/3 && math.Abs(other.Y-y) < labelHeight*2/3
				onLabel := other.LabelY != 0 && math.Abs(other.LabelY-y) < labelHeight
				return math.Abs(other.X-d.X) < labelWidth && (onDot || onLabel)
			})
		}
		for shift := 0.0; d.LabelY == 0 && shift < p.Height; shift += labelHeight / 3 {
			for _, y := range []float64{d.Y - shift, d.Y + shift} {
				if y >= p.Top && y <= p.Bottom && !isTaken(y) {
					d.LabelY = y
				}
			}
		}
	}
}
