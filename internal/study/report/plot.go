package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"tradewind/internal/sim"
	"tradewind/internal/study"
)

// palette is Paul Tol's muted scheme, which readers with colour blindness can tell apart.
var palette = []string{"#44aa99", "#88ccee", "#ddcc77", "#aa4499", "#999933", "#332288", "#117733", "#882255"}

const (
	failedColour = "#d7191c"
	labelHeight  = 15
)

// plot is a chart in the coordinates of its SVG. The template draws it, and escapes its text.
type plot struct {
	Title, XName, YName      string
	Width, Height            float64
	Left, Right, Top, Bottom float64
	XTicks, YTicks           []mark
	// Rules are dashed vertical lines.
	Rules []mark
	Dots  []dot
	Areas []area
	Line  string
}

type mark struct {
	At    float64
	Label string
}

type dot struct {
	X, Y, LabelY float64
	Label        string
	Held         bool
}

type area struct{ Name, Colour, Points string }

func newPlot(title, xName, yName string, width, height float64) *plot {
	return &plot{Title: title, XName: xName, YName: yName, Width: width, Height: height, Left: 66, Right: width - 20, Top: 20, Bottom: height - 42}
}

// x and y place a share of an axis.
func (p *plot) x(share float64) float64 { return math.Round(10*(p.Left+share*(p.Right-p.Left))) / 10 }
func (p *plot) y(share float64) float64 { return math.Round(10*(p.Bottom-share*(p.Bottom-p.Top))) / 10 }

// roundSteps lists 0 and the multiples up to most of a round step, so that there are three to seven.
func roundSteps(most float64) (steps []float64) {
	step := math.Pow10(int(math.Floor(math.Log10(most / 6))))
	for _, factor := range []float64{2, 2.5, 2} {
		if most/step > 6 {
			step *= factor
		}
	}
	for i := 0.0; i*step <= most; i++ {
		steps = append(steps, i*step)
	}
	return steps
}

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
		d := dot{X: xOf(latency(run).Seconds()), Y: p.y(run.CostPer1000 / dearest), Label: string(run.Strategy), Held: run.HoldsSLO()}
		d.LabelY = min(d.Y, p.Bottom-labelHeight/2)
		for _, lower := range p.Dots {
			if math.Abs(lower.X-d.X) < 5*labelHeight {
				d.LabelY = min(d.LabelY, lower.LabelY-labelHeight)
			}
		}
		p.Dots = append(p.Dots, d)
	}
	return p
}

// sharePlot stacks the share of requests that each target answered, under those that failed.
func (c Comparison) sharePlot(run study.Run) *plot {
	unit, unitName := time.Second, "Seconds"
	if length := c.Study.Length; length > 5*time.Hour {
		unit, unitName = time.Hour, "Hours"
	} else if length > 5*time.Minute {
		unit, unitName = time.Minute, "Minutes"
	}
	p := newPlot(string(run.Strategy), unitName, "Share of requests", 440, 230)
	length := max(c.Study.Length, run.Timeline[len(run.Timeline)-1].At, time.Second)
	xOf := func(at time.Duration) float64 { return p.x(min(float64(at)/float64(length), 1)) }
	for _, at := range roundSteps(float64(length) / float64(unit)) {
		p.XTicks = append(p.XTicks, mark{xOf(time.Duration(at * float64(unit))), number(at)})
	}
	p.YTicks = []mark{{p.y(0), "0%"}, {p.y(0.5), "50%"}, {p.y(1), "100%"}}
	for _, event := range c.Study.Setup.Events {
		p.Rules = append(p.Rules, mark{xOf(event.At), string(event.Kind)}, mark{At: xOf(event.At + event.For)})
	}

	// steps traces a count as a share of each point's requests. A point without any continues the one before.
	steps := func(count func(sim.Point) int) string {
		var points strings.Builder
		y := p.Bottom
		for _, point := range run.Timeline {
			if point.At > 0 {
				fmt.Fprintf(&points, "%g,%g ", xOf(point.At), y)
			}
			if point.Requests > 0 {
				y = p.y(float64(count(point)) / float64(point.Requests))
			}
			fmt.Fprintf(&points, "%g,%g ", xOf(point.At), y)
		}
		return points.String() + fmt.Sprintf("%g,%g", p.Right, y)
	}
	// Each area reaches down to the axis, and the next is drawn over it.
	addArea := func(name, colour string, count func(sim.Point) int) {
		p.Areas = append(p.Areas, area{name, colour, fmt.Sprintf("%g,%g %s %g,%g", p.Left, p.Bottom, steps(count), p.Right, p.Bottom)})
	}
	addArea("failed", failedColour, func(point sim.Point) int { return point.Requests })
	for i, target := range slices.Backward(run.Targets) {
		addArea(target.Backend, palette[i%len(palette)], func(point sim.Point) (answered int) {
			for _, count := range point.Answered[:i+1] {
				answered += count
			}
			return answered
		})
	}
	p.Line = steps(func(point sim.Point) int { return point.Met })
	return p
}
