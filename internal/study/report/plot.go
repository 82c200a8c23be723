package report

import "math"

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
