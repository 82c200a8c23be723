package routing

import (
	"math"
	"testing"
	"time"
)

func drainA(r *Record) { r.Backends["a"].Drain = &Drain{ID: 1, Rate: DefaultEvacuationRate} }

func (w *world) expectMoved(want float64) {
	w.t.Helper()
	if moved := w.status("a").Moved; math.Abs(moved-want) > 0.02 {
		w.t.Errorf("%.2f of a's traffic has moved, want %.2f", moved, want)
	}
}

func TestDrainFollowsItsRateAndPausesForTheReceiver(t *testing.T) {
	w := newWorld(t, Ordered, 2, ab, drainA)
	w.run(3*time.Minute, 20)
	w.expectMoved(0.3)
	w.expectShare(w.run(time.Minute, 20), "a", 0.61, 0.69)

	w.servers["b"].firstToken = 3 * time.Second
	w.run(5*time.Minute, 20)
	if w.expectMoved(0.41); w.status("a").Reason == "" {
		t.Errorf("the pause is not explained: %+v", w.status("a"))
	}

	w.servers["b"].firstToken = 100 * time.Millisecond
	w.run(7*time.Minute, 20)
	if w.expectShare(w.run(time.Minute, 20), "b", 1, 1); w.status("a").Condition != Drained {
		t.Errorf("got %+v", w.status("a"))
	}

	w.reload(func(r *Record) { r.Backends["a"].Drain = nil })
	w.expectShare(w.run(2*time.Second, 1000), "a", 0.03, 0.07)
	w.run(30*time.Second, 20)
	w.expectMoved(0)
}

func TestNewReplicaJoinsADrainWhereItStands(t *testing.T) {
	w := newWorld(t, Ordered, 2, ab, drainA)
	w.run(5*time.Minute, 1)
	w.routers[0] = NewRouter(w.routers[0].clock, w.routers[0].random)
	w.reload(nil)
	w.run(peerLifetime/10, 1)
	w.expectMoved(0.5)
}

func TestDegradedTargetIsEvacuatedAndLetBack(t *testing.T) {
	w := newWorld(t, Ordered, 2, ab, nil)
	w.servers["a"].firstToken = 3 * time.Second
	w.run(5*time.Minute, 10)
	if w.expectMoved(0.5); w.status("a").Condition != Degraded {
		t.Errorf("got %+v", w.status("a"))
	}
	w.run(10*time.Minute, 10)
	w.expectMoved(1 - recoveryShare)

	w.servers["a"].firstToken = 100 * time.Millisecond
	w.run(2*time.Minute, 10)
	w.expectMoved(0)
}

func TestNothingMovesWhenAllMissTheSLO(t *testing.T) {
	w := newWorld(t, Weighted, 1, ab, nil)
	w.servers["a"].firstToken, w.servers["b"].firstToken = 5*time.Second, 5*time.Second
	w.run(5*time.Minute, 10)
	w.expectMoved(0)
}
