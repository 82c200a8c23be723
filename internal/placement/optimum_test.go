//go:build placement

package placement

import (
	"flag"
	"fmt"
	"syscall"
	"testing"
	"time"
)

var firstSeed = flag.Uint64("first-seed", 1, "the seed of the first instance")

// timedSolve measures the CPU time of the whole process, the garbage collector's included.
func timedSolve(t *testing.T, p Problem) (Plan, time.Duration) {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			t.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := cpu()
	plan := mustSolve(t, p)
	return plan, cpu() - before
}

func sampleInstance(m market, seed uint64) Problem {
	deployments := 3 + int(seed%14)
	return m.instance(seed, deployments, deployments*(2+int(seed%5)), seed%3 == 0)
}

func TestPlacementIsNearTheOptimum(t *testing.T) {
	const instances = 200
	m := googleMarket(t)
	var sum, worst float64
	var ours, theirs time.Duration
	short, unproved := 0, 0
	for seed := *firstSeed; seed < *firstSeed+instances; seed++ {
		p := sampleInstance(m, seed)
		plan, cpu := timedSolve(t, p)
		want := askHiGHS(t, p, 10*time.Minute)
		gap := compareWithHiGHS(t, fmt.Sprint("seed ", seed), judge(p, plan.Replicas), want)
		sum, worst, ours, theirs = sum+gap, max(worst, gap), ours+cpu, theirs+want.CPU
		short += min(len(plan.Shortfalls), 1)
		unproved += int(oneIf(!want.Proved))
	}
	t.Logf("%d instances, %d with a shortfall, %d on which HiGHS met its time limit", instances, short, unproved)
	t.Logf("above the optimum: %.3f%% on average, %.2f%% at worst; CPU %v, and HiGHS %v", 100*sum/instances, 100*worst, ours, theirs)
	if sum/instances > 0.01 {
		t.Error("the average is above 1%")
	}
}

func TestPlacementTakesATenthOfTheTimeOfHiGHS(t *testing.T) {
	m := googleMarket(t)
	var ours, theirs time.Duration
	for seed := *firstSeed; seed < *firstSeed+9; seed++ {
		p := m.instance(seed, 20, 300, seed%3 == 0)
		plan, cpu := timedSolve(t, p)
		// A run that is cut short makes the tenth harder to meet, and leaves no bound worth comparing with.
		want := askHiGHS(t, p, time.Minute)
		if !want.Proved {
			want.Bound = want.Score[cost]
		}
		gap := compareWithHiGHS(t, fmt.Sprint("seed ", seed), judge(p, plan.Replicas), want)
		t.Logf("seed %d: %v, HiGHS %v (finished: %v); %.2f%% above its objective",
			seed, cpu.Round(time.Millisecond), want.CPU.Round(time.Millisecond), want.Proved, 100*gap)
		ours, theirs = ours+cpu, theirs+want.CPU
	}
	t.Logf("20 deployments over 300 pools: %v in all, and HiGHS %v", ours, theirs)
	if ours > theirs/10 {
		t.Error("that is more than a tenth")
	}
}

func TestPlacementOfAThousandTakesSeconds(t *testing.T) {
	m := googleMarket(t)
	for seed := *firstSeed; seed < *firstSeed+3; seed++ {
		for _, size := range []int{100, 1000} {
			plan, cpu := timedSolve(t, m.instance(seed, size, size, seed%3 == 0))
			t.Logf("seed %d, %d deployments over as many pools: %v, %d short", seed, size, cpu.Round(time.Millisecond), len(plan.Shortfalls))
			if cpu > 10*time.Second {
				t.Error("that is more than ten seconds")
			}
		}
	}
}
