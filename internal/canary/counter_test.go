package canary

import (
	"math"
	"testing"
	"time"

	"tradewind/internal/routing"
	"tradewind/internal/store"
)

func TestKeysStayInTheCanaryAsItWidens(t *testing.T) {
	const keys = 20_000
	c := Canary{ID: 7, Plan: DefaultPlan}
	inside := map[uint64]bool{}
	for c.Step = range c.Steps {
		for key := range uint64(keys) {
			if Assign(c.trial(), key).Arm() == NewArm {
				inside[key] = true
			} else if inside[key] {
				t.Fatalf("key %d left at step %d", key, c.Step)
			}
		}
		if percent := 100 * float64(len(inside)) / keys; math.Abs(percent-c.Steps[c.Step]) > 1 {
			t.Errorf("%v%% of the keys are in a step of %v%%", percent, c.Steps[c.Step])
		}
	}

	c.ID++
	again := 0
	for key := range inside {
		if Assign(c.trial(), key).Arm() == NewArm {
			again++
		}
	}
	if again > len(inside)*55/100 {
		t.Errorf("the next canary took %d of the same %d keys", again, len(inside))
	}
}

func TestAMarkSurvivesATicket(t *testing.T) {
	trial := &routing.Trial{ID: math.MaxUint32, Step: MaxSteps - 1, Share: 1}
	if mark := Mark(float64(Assign(trial, 1))); mark != Assign(trial, 1) || mark.round() != roundOf(trial) || mark.Arm() != NewArm {
		t.Errorf("got %d for %d", mark, Assign(trial, 1))
	}
}

func TestReplicasAddUpHoweverOftenTheyPost(t *testing.T) {
	shared, c := store.NewMemory(), Canary{ID: 1, Plan: DefaultPlan}
	mark := Assign(&routing.Trial{ID: c.ID, Share: 1}, 1)
	// Together the replicas have one wait of each length from 1 ms to 1 s.
	for half, name := range []string{"quick", "slow"} {
		counter := counterFor(c.trial())
		for i := range 500 {
			counter.Charge(mark, 0.002)
			counter.Finish(mark, Result{Stream: true, Waited: time.Duration(500*half+i+1) * time.Millisecond})
		}
		counter.Finish(Assign(&routing.Trial{ID: c.ID, Step: 1, Share: 1}, 1), Result{Failed: true})
		for range 3 {
			if err := counter.post(t.Context(), shared, name); err != nil {
				t.Fatal(err)
			}
		}
	}
	if _, err := shared.Exchange(t.Context(), "", board, "garbled", []byte("{")); err != nil {
		t.Fatal(err)
	}

	sums, idle, err := gather(t.Context(), shared, "", []Canary{c})
	got := sums[c.round()].comparison().New
	if err != nil || len(idle) != 1 || got.Requests != 1000 || got.Errors != 0 ||
		math.Abs(got.CostPer1000-2) > 1e-9 || math.Abs(got.FirstTokenP95-0.95) > 0.02 {
		t.Errorf("got %+v, idle %v, error %v", got, idle, err)
	}
}
