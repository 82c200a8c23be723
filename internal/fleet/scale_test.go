package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"tradewind/internal/config"
	"tradewind/internal/replicated"
	"tradewind/internal/store"
	"tradewind/xds"
)

type alwaysWell struct{}

func (alwaysWell) health(context.Context, string, string) string { return "" }

func (alwaysWell) unfinished(context.Context, string, config.Backend) (int, bool) { return 0, true }

// fullFleet has four ready replicas in each pool, and a deployment for each ten pools.
func fullFleet(b *testing.B, pools int, shared store.Store) (*term, func()) {
	var text strings.Builder
	text.WriteString("pools:\n")
	for i := range pools {
		fmt.Fprintf(&text, "  p%[1]d: {region: iowa, accelerator: A%[2]d, gpus: 32, price_per_gpu_hour: 1, "+
			"driver: {endpoints: {d%[2]d: [p%[1]d.test:1, p%[1]d.test:2, p%[1]d.test:3, p%[1]d.test:4]}}}\n", i, i/10)
	}
	text.WriteString("deployments:\n")
	for i := range pools / 10 {
		fmt.Fprintf(&text, "  d%[1]d: {replicas: 40, accelerators: {A%[1]d: 8}}\n", i)
	}
	k, err := Open(b.Context(), Options{
		Replica: replicaOn(b, "a", shared), Config: newWorld(b, text.String()).config.Load,
		Place: func(context.Context, []xds.Shard) error { return nil },
	})
	if err != nil {
		b.Fatal(err)
	}
	k.prober = alwaysWell{}
	k.tenure.Store(&tenure{until: time.Now().Add(time.Hour)})
	t, _ := k.newTerm(b.Context())
	round := func() {
		for _, o := range t.outposts {
			o.visited = time.Time{}
		}
		for range 2 {
			if err := t.step(b.Context()); err != nil {
				b.Fatal(err)
			}
			t.visiting.Wait()
		}
	}
	for range 4 {
		round()
	}
	if d := k.report().Deployments[0]; d.Ready != 40 {
		b.Fatalf("%+v", d.Counts)
	}
	return t, round
}

func replicaOn(b *testing.B, name string, shared store.Store) replicated.Replica {
	return replicated.Replica{Name: name, Fleet: func() string { return "f" }, StateDir: b.TempDir(), Store: shared, Log: quiet}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func BenchmarkReconciler(b *testing.B) {
	for _, pools := range []int{100, 1000} {
		shared := store.NewMemory()
		t, round := fullFleet(b, pools, shared)
		peer, err := replicated.Open[deployment](b.Context(), replicaOn(b, "b", shared), stateName, stateFormat)
		if err != nil {
			b.Fatal(err)
		}
		measure := func(name string, work func()) {
			b.Run(fmt.Sprintf("%s/%d", name, pools), func(b *testing.B) {
				b.ReportAllocs()
				began := cpuTime(b)
				for b.Loop() {
					work()
				}
				b.ReportMetric((cpuTime(b)-began).Seconds()*1000/float64(b.N), "cpu-ms/op")
			})
		}
		measure("pass", func() { _ = t.step(b.Context()) })
		measure("visit-all", round)
		measure("replan", func() {
			t.plannedFor = nil
			_ = t.step(b.Context())
		})
		measure("get-plan", func() { _, _ = json.Marshal(t.report()) })
		measure("trade-on-two-xds", func() { _, _ = t.state.Trade(b.Context()), peer.Trade(b.Context()) })
		board, _ := shared.Exchange(b.Context(), "f", stateName, "", nil)
		b.Logf("the state of %d pools has %d bytes", pools, len(board["a"]))
	}
}
