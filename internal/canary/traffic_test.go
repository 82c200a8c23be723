package canary

import (
	"math"
	"math/rand/v2"
	"time"

	"tradewind/internal/routing"
)

var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// behaviour is how requests fare under a policy. Waits and costs are log-normal about these medians.
type behaviour struct {
	errorRate float64
	wait      time.Duration
	cost      float64
	plain     bool
}

// usual has a P95 of about 0.9 s.
var usual = behaviour{errorRate: 0.01, wait: 400 * time.Millisecond, cost: 0.001}

func (b behaviour) with(change func(*behaviour)) behaviour {
	change(&b)
	return b
}

// traffic is seeded requests in sessions, whose turns are alike in size and in luck.
type traffic struct {
	random *rand.Rand
	arms   [numArms]behaviour
	turns  int
}

func newTraffic(seed uint64, old, canary behaviour, turns int) *traffic {
	return &traffic{rand.New(rand.NewPCG(seed, 0)), [numArms]behaviour{old, canary}, turns}
}

func (tr *traffic) send(counter *Counter, trial *routing.Trial, requests int) {
	for range requests / tr.turns {
		mark := Assign(trial, tr.random.Uint64())
		b, size := tr.arms[mark.Arm()], tr.random.NormFloat64()
		failed := tr.random.Float64() < b.errorRate
		for range tr.turns {
			counter.Charge(mark, b.cost*math.Exp(size))
			slowness := math.Exp(0.4*size + 0.3*tr.random.NormFloat64())
			counter.Finish(mark, Result{Failed: failed, Stream: !b.plain, Waited: time.Duration(float64(b.wait) * slowness)})
		}
	}
}

func counterFor(trial *routing.Trial) *Counter {
	counter := new(Counter)
	counter.Load(&routing.Record{Models: map[string]*routing.Model{"m": {Trial: trial}}})
	return counter
}
