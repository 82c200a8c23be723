package routing

import "math"

// term is one of the things that the time to an answer is taken to grow with.
type term uint8

const (
	// fixedTerm is 1. Its weight takes in the round trip, so each replica has forecasts of its own.
	fixedTerm term = iota
	// promptTerm is the request's tokens that are not cached, and backlogTerm those that wait ahead of it.
	promptTerm
	backlogTerm
	// overflowTerm is the requests in flight beyond the most that the target has been seen to run.
	overflowTerm
	// A plain reply also waits for its output, which comes slower in a crowd. A first token has neither term.
	outputTerm
	crowdedOutputTerm
	numTerms
)

type terms [numTerms]float64

// An unknown target is taken to be quick, or it would never be tried. The weights are in seconds.
var (
	hopedWeights = terms{0.2, 50e-6, 30e-6, 0.03, 0.015, 50e-6}
	weightDoubts = terms{0.3, 100e-6, 100e-6, 0.1, 0.03, 150e-6}
)

const (
	// weightDrift is the part of itself by which a weight may change from one answer to the next.
	weightDrift = 0.015
	// usualSpread is the standard deviation of the logarithm of a wait about its forecast, until it is measured.
	usualSpread  = 0.25
	leastSpread  = 0.05
	spreadWeight = 0.02
	// largestSurprise bounds what one answer can teach, as a multiple of its forecast.
	largestSurprise = 3.0
)

// forecast predicts a target's time to answer as a weighted sum of terms. It is a Kalman filter, which learns
// from a handful of answers what counting hits and misses would take hundreds for.
type forecast struct {
	weights    terms
	covariance [numTerms]terms
	spread     float64
}

func newForecast() forecast {
	f := forecast{weights: hopedWeights, spread: usualSpread}
	f.doubt(1)
	return f
}

// doubt moves the filter's confidence part of the way back to where it began.
func (f *forecast) doubt(part float64) {
	for i := range numTerms {
		for j := range numTerms {
			f.covariance[i][j] *= 1 - part
		}
		f.covariance[i][i] += part * weightDoubts[i] * weightDoubts[i]
	}
}

// revise is for an answer that was sent for on the hope that the forecast had become too long by that part.
// It keeps as much of the hope as came true.
func (f *forecast) revise(x *terms, took, hope float64) {
	kept := min(max(took/f.of(x), 1-hope), 1)
	for i := range f.weights {
		f.weights[i] *= kept
	}
	f.doubt(1 - kept)
}

func (t *terms) dot(other *terms) (sum float64) {
	for i := range t {
		sum += t[i] * other[i]
	}
	return sum
}

func (f *forecast) of(x *terms) float64 { return max(f.weights.dot(x), 1e-3) }

// queueing is the part of a forecast that other requests cause.
func (f *forecast) queueing(x *terms) float64 {
	return f.weights[backlogTerm]*x[backlogTerm] + f.weights[overflowTerm]*x[overflowTerm]
}

func (f *forecast) learn(x *terms, took float64) {
	expected := f.of(x)
	var gain terms
	for i := range numTerms {
		if f.covariance[i][i] < weightDoubts[i]*weightDoubts[i] {
			drift := weightDrift * max(f.weights[i], hopedWeights[i])
			f.covariance[i][i] += drift * drift
		}
		gain[i] = f.covariance[i].dot(x)
	}
	noise := usualSpread * expected
	doubt := max(gain.dot(x), 0)
	variance, surprise := doubt+noise*noise, min(took-expected, largestSurprise*max(expected, math.Sqrt(doubt)))
	for i := range numTerms {
		f.weights[i] = max(f.weights[i]+gain[i]*surprise/variance, 0)
		for j := range numTerms {
			f.covariance[i][j] -= gain[i] * gain[j] / variance
		}
	}
}

// noteError learns how far first tokens fall from the forecasts on which they were sent.
func (f *forecast) noteError(expected, took float64) {
	// The mean of a normal deviation's size is 0.8 of its standard deviation.
	deviation := min(math.Abs(math.Log(max(took, 1e-3)/expected))/0.8, 1)
	f.spread = max(f.spread+spreadWeight*(deviation-f.spread), leastSpread)
}

// chanceAbove is the chance that a value exceeds its median by the factor e^margin, if its logarithm has the
// standard deviation spread. The logistic curve has longer tails than the normal, and so do waits.
func chanceAbove(margin, spread float64) float64 {
	return 1 / (1 + math.Exp(math.Pi/math.Sqrt(3)*margin/spread))
}
