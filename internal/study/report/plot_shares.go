package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"tradewind/internal/sim"
	"tradewind/internal/study"
)

// palette is Paul Tol's muted scheme, which readers with colour blindness can tell apart.
var palette = []string{"#44aa99", "#88ccee", "#ddcc77", "#aa4499", "#999933", "#332288", "#117733", "#882255"}

const failedColour = "#d7191c"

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
