package routing

import (
	"math"
	"strings"
	"testing"
	"time"
)

// sharded makes the first targets shards of one deployment, with so many replicas each.
func sharded(replicas ...int) func(*Record) {
	return func(r *Record) {
		for i, count := range replicas {
			name := target(r, i).BackendName
			r.Backends[name].Shard, r.Backends[name].Replicas = &Shard{Deployment: "oss", Pool: name}, count
		}
	}
}

func TestShardsShareByReadyReplicas(t *testing.T) {
	t.Parallel()
	// Eight replicas of four slots answer 110 requests a second.
	for _, strategy := range Strategies {
		for _, perSecond := range []float64{2, 30, 100} {
			w := newWorld(t, strategy, 2, ab, nil)
			for _, plan := range [][]int{{6, 2}, {4, 4}, {2, 6}} {
				w.reload(sharded(plan...))
				w.servers["a"].slots, w.servers["b"].slots = 4*plan[0], 4*plan[1]
				w.servers["b"].firstToken = 110 * time.Millisecond
				results := w.run(time.Duration(600/perSecond)*time.Second, perSecond)
				if got, want := shareOf(results, "a"), float64(plan[0])/8; math.Abs(got-want) > 0.07 || shareOf(results, "") > 0 {
					t.Errorf("%s at %v a second gave the first of %v %.3f, and refused %.3f", strategy, perSecond, plan, got, shareOf(results, ""))
				}
			}
		}
	}
}

func TestOnlyNearEqualsShare(t *testing.T) {
	t.Parallel()
	for name, worsen := range map[string]func(*world){
		"far": func(w *world) {
			w.record.Backends["b"].Shard.RTT, w.servers["b"].firstToken = 120*time.Millisecond, 220*time.Millisecond
		},
		"slow": func(w *world) { w.servers["b"].firstToken = time.Second },
		"dear": func(w *world) { target(w.record, 1).Price.Transfer, w.record.Models["m"].Tuning.Price = 0.02, 1 },
	} {
		t.Run(name, func(t *testing.T) {
			for _, strategy := range []Strategy{Adaptive, Argmin, Utility} {
				w := newWorld(t, strategy, 1, ab, sharded(2, 6))
				worsen(w)
				w.reload(nil)
				w.run(10*time.Second, 5)
				w.expectShare(w.run(time.Minute, 5), "a", 0.85, 1)
			}
		})
	}
}

func TestADeploymentWeighsAsOneTarget(t *testing.T) {
	t.Parallel()
	w := newWorld(t, Weighted, 1, abc, sharded(6, 2))
	results := w.run(20*time.Second, 100)
	w.expectShare(results, "c", 0.45, 0.55)
	w.expectShare(results, "a", 0.33, 0.42)
}

func TestShardsLimitAndStatusFollowWorkingReplicas(t *testing.T) {
	t.Parallel()
	w := newWorld(t, Adaptive, 1, ab, func(r *Record) {
		sharded(3, 1)(r)
		target(r, 0).MaxConcurrency = 10
	})
	if s := w.status("a"); s.Limit != 30 || s.Condition != Healthy {
		t.Errorf("got %+v", s)
	}
	w.routers[0].AbsorbReadings(&Readings{Backends: map[string]BackendReading{"a": {Health: &HealthReading{Failing: 2}}}})
	if s := w.status("a"); s.Limit != 10 || s.Condition != Degraded || !strings.Contains(s.Reason, "2 of 3 replicas") {
		t.Errorf("got %+v", s)
	}
	w.expectShare(w.run(20*time.Second, 20), "a", 0.4, 0.6)
}

func TestNewReplicasOfAnEmptyShardStartAfresh(t *testing.T) {
	t.Parallel()
	w := newWorld(t, Adaptive, 2, ab, sharded(4, 4))
	w.servers["a"].hangs = true
	w.run(time.Minute, 20)
	w.reload(sharded(0, 4))
	if s := w.status("a"); s.Condition != Dead || s.Reason != "no replica is ready" {
		t.Errorf("got %+v", s)
	}
	w.run(time.Second, 20)
	w.servers["a"].hangs = false
	w.reload(sharded(4, 4))
	w.expectShare(w.run(10*time.Second, 20), "a", 0.35, 0.65)
}
