package fleet

import (
	"maps"
	"math/rand/v2"
	"reflect"
	"testing"
	"testing/synctest"
	"time"
)

var (
	beforeMove = pools(commands, "va virginia 2 1", "ia iowa 2 5") + oss(2, "spread: 1")
	afterMove  = pools(commands, "va virginia 2 9", "ia iowa 2 5") + oss(2, "spread: 1")
)

// A move takes about 20 seconds, from the edit to the last stop.
func TestAMoveSurvivesACrashAndAFlushAtAnyStep(t *testing.T) {
	for after := time.Duration(0); after < 22*time.Second; after += 1100 * time.Millisecond {
		t.Run(after.String(), func(t *testing.T) {
			simulate(t, beforeMove, tally{"oss@va": 2}, func(t *testing.T, w *world, n *node) {
				w.edit(afterMove)
				time.Sleep(after)
				n.crash()
				w.flush()
				again := w.start(n.folder)
				if again.serving().total() < 2 {
					t.Fatalf("only %v were restored", again.serving())
				}
				again.settle(tally{"oss@ia": 2}, 2)
				w.expectCalm(15 * time.Second)
			})
		})
	}
}

func TestTwoReplicasServeAlikeAndOnlyOneActs(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		synctest.Test(t, func(t *testing.T) {
			random, w := rand.New(rand.NewPCG(seed, 0)), newWorld(t, beforeMove)
			nodes := []*node{w.start(t.TempDir())}
			time.Sleep(300 * time.Millisecond)
			nodes = append(nodes, w.start(t.TempDir()))
			nodes[1].settle(tally{"oss@va": 2}, 0)
			for range 12 {
				switch i := random.IntN(2); random.IntN(4) {
				case 0:
					w.flush()
				case 1:
					nodes[i].crash()
					nodes[i] = w.start(nodes[i].folder)
				default:
					w.edit([]string{beforeMove, afterMove}[i])
				}
				for range random.IntN(100) {
					if time.Sleep(100 * time.Millisecond); nodes[0].mayAct() && nodes[1].mayAct() {
						t.Fatalf("seed %d: both may act", seed)
					}
				}
			}
			w.edit(afterMove)
			nodes[0].settle(tally{"oss@ia": 2}, 2)
			w.expectCalm(20 * time.Second)
			if a, b := *nodes[0].shards.Load(), *nodes[1].shards.Load(); !reflect.DeepEqual(a, b) {
				t.Errorf("seed %d: one serves %v and the other %v", seed, a, b)
			}
		})
	}
}

func TestANewReplicaLearnsThePlanFromRedisAlone(t *testing.T) {
	simulate(t, beforeMove, tally{"oss@va": 2}, func(t *testing.T, w *world, n *node) {
		n.crash()
		if fresh := w.start(t.TempDir()); !maps.Equal(fresh.serving(), tally{"oss@va": 2}) {
			t.Errorf("it starts with %v", fresh.serving())
		}
		w.expectCalm(30 * time.Second)
	})
}

func TestWithAllStateLostWhatRunsIsAdopted(t *testing.T) {
	rows := []string{"va virginia 2 10", "ia iowa 2 11"}
	simulate(t, pools(listedCommands, rows...)+oss(2, "spread: 1"), tally{"oss@va": 2}, func(t *testing.T, w *world, n *node) {
		n.crash()
		w.flush()
		w.with(func() {
			w.machines["x"] = &machine{name: "x", deployment: "forgotten", pool: "va", address: "x.test:1"}
		})
		// A fresh plan would choose Iowa, but the saving is not worth a move.
		w.edit(pools(listedCommands, "va virginia 2 10", "ia iowa 2 9") + oss(2, "spread: 1"))
		fresh := w.start(t.TempDir())
		w.expectCalm(30 * time.Second)
		if !maps.Equal(fresh.serving(), tally{"oss@va": 2}) {
			t.Errorf("it serves %v", fresh.serving())
		}
		fresh.expectEvent(`Pool va runs 1 replica of "forgotten"`)
	})
}

func TestWithoutRedisReplicasServeAndNothingIsStarted(t *testing.T) {
	simulate(t, beforeMove, tally{"oss@va": 2}, func(t *testing.T, w *world, n *node) {
		w.outage.Store(true)
		w.edit(afterMove)
		w.expectCalm(time.Minute)
		if n.report().Paused == "" || n.serving()["oss@va"] != 2 {
			t.Errorf("it serves %v, and reports %+v", n.serving(), n.report())
		}
		w.outage.Store(false)
		n.settle(tally{"oss@ia": 2}, 2)
	})
}
