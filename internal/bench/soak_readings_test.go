//go:build soak

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

// reading is something that must not grow with the requests served.
type reading struct {
	name  string
	value int
	// limit is the most that a later reading may be.
	limit func(early int) int
}

func zero(int) int { return 0 }

func plus(slack int) func(int) int { return func(early int) int { return early + slack } }

const (
	// A full run serves each extproc over 400,000 requests between its readings, so these slacks hide a leak of
	// at most 3 bytes a request there, and 5 in Envoy.
	heapSlackKiB, envoySlackKiB = 1 << 10, 4 << 10
	// A probe or an exchange with Redis may be under way.
	goroutineSlack = 10
	// A backend's first outcome of a rare kind adds a series.
	seriesSlack = 10
	// idleConnectionLife is a little more than Envoy keeps the connections between its stages.
	idleConnectionLife = 70 * time.Second
)

// readAtRest first waits for idle connections to close: their number follows the last burst, and each holds memory.
func readAtRest(t *testing.T, g *rig.Gateway, redis *testbed.Redis) []reading {
	g.HTTP.CloseIdleConnections()
	for deadline := time.Now().Add(idleConnectionLife); time.Now().Before(deadline); time.Sleep(time.Second) {
		if g.Envoy.Stat(`^http\.tradewind_.*\.downstream_cx_active$`) == 0 {
			break
		}
	}

	var readings []reading
	for i, e := range g.Extprocs {
		name := fmt.Sprint("Extproc ", i+1)
		readings = append(readings,
			reading{name + ": requests in flight, fleet-wide", int(e.Metric("tradewind_target_fleet_in_flight")), zero},
			reading{name + ": requests queued", int(e.Metric("tradewind_queued")), zero})
		readings = append(readings, readProcess(t, name, e.Admin)...)
	}
	readings = append(readings, readProcess(t, "xds", g.Admin)...)

	allocated := gjson.Get(g.Envoy.Get("/memory"), "allocated").Int()
	if allocated == 0 {
		t.Fatal("Envoy does not report its allocated memory")
	}
	keys, err := redis.Client().Keys(t.Context(), "*").Result()
	if err != nil {
		t.Fatal(err)
	}
	// These grow with the clock and not with traffic: the first hour to close adds its day and the list of days.
	pastSpend := len(redis.Client().Keys(t.Context(), "*:board:spend:*").Val())
	return append(readings,
		reading{"Envoy: active requests", g.Envoy.Stat(`^http\.tradewind_.*\.downstream_rq_active$`), zero},
		reading{"Envoy: allocated KiB", int(allocated >> 10), plus(envoySlackKiB)},
		reading{"Envoy: statistics", strings.Count(g.Envoy.Get("/stats"), "\n"), plus(seriesSlack)},
		reading{"Redis: keys of past hours' spend", pastSpend, plus(2)},
		reading{"Redis: other keys", len(keys) - pastSpend, plus(0)},
	)
}

func readProcess(t *testing.T, name, admin string) []reading {
	// It takes two collections to empty a sync.Pool.
	for range 2 {
		if rig.Fetch("http://"+admin+"/debug/pprof/heap?gc=1") == "" {
			t.Fatalf("%s does not answer", name)
		}
	}
	heap := int(rig.Metric(admin, "go_memstats_heap_alloc_bytes"))
	series := 0
	for line := range strings.Lines(rig.Fetch("http://" + admin + "/metrics")) {
		if !strings.HasPrefix(line, "#") {
			series++
		}
	}
	return []reading{
		{name + ": heap after GC, KiB", heap >> 10, plus(heapSlackKiB)},
		{name + ": goroutines", int(rig.Metric(admin, "go_goroutines")), plus(goroutineSlack)},
		{name + ": metric series", series, plus(seriesSlack)},
	}
}
