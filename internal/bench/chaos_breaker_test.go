//go:build chaos

package bench

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"tradewind/internal/rig"
)

// arrivals notes when a backend gets each request.
type arrivals struct {
	mu    sync.Mutex
	times []time.Time
}

func (a *arrivals) observe(*http.Request, []byte) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.times = append(a.times, time.Now())
}

func (a *arrivals) between(from, until time.Time) []time.Time {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(a.times), func(at time.Time) bool { return at.Before(from) || !at.Before(until) })
}

// watched is a gateway under load, with its first backend's requests noted.
type watched struct {
	*load
	backend  *rig.Backend
	arrivals *arrivals
}

func startWatched(t *testing.T, rate int) watched {
	first, seen := quick, new(arrivals)
	first.Observe = seen.observe
	backends := startFleet(t, first, quick, quick)
	g := startGateway(t, rig.Options{Config: backends.config(layout{favourA: true})})
	return watched{openLoop(g.Client, rate, halfStreamed(quick)), backends[0], seen}
}

func TestDeadBackendLosesItsTraffic(t *testing.T) {
	const (
		// No breaker opens before the third failure, so timing from there can only overstate the delay.
		failuresToOpen = 3
		// An open breaker lets a trial through after firstTrial.
		firstTrial = 2 * time.Second
		watchTime  = 5 * time.Second
	)
	report := newTable("A backend dies behind two extprocs. The delay runs from its third failure to the last request "+
		"that it gets in the 2 s before a trial is due. The target is 1 s, with no request lost.",
		"Fault", "Requests a second", "Attempts until it was cut off", "Delay", "Trials in the first 5 s", "Lost", "")
	defer report.print()
	for _, run := range []struct {
		fault fault
		rate  int
	}{{erring, limited(1000)}, {resetting, limited(1000)}, {erring, limited(50)}} {
		t.Run(fmt.Sprint(run.fault.name, " at ", run.rate), func(t *testing.T) {
			w := startWatched(t, run.rate)
			time.Sleep(warmUp)
			run.fault.strike(w.backend)
			died := time.Now()
			all := w.stopAfter(watchTime)
			failures := w.arrivals.between(died, died.Add(watchTime))
			if len(failures) < failuresToOpen {
				t.Fatalf("the backend got only %d requests, too few to open a breaker", len(failures))
			}
			opened := failures[failuresToOpen-1]
			beforeTrials := w.arrivals.between(died, opened.Add(firstTrial))
			delay := beforeTrials[len(beforeTrials)-1].Sub(opened)
			all.printLosses("Lost requests")
			report.add(run.fault.name, run.rate, len(beforeTrials), delay, len(failures)-len(beforeTrials), all.lost(),
				target(t, delay <= time.Second && all.lost() == 0, "traffic stops within 1 s, and none is lost"))
		})
	}
}

func TestRecovery(t *testing.T) {
	const seconds = 28
	rate := limited(900)
	w := startWatched(t, rate)
	defer w.stop()
	time.Sleep(2 * warmUp)
	died := time.Now()
	heal := erring.strike(w.backend)
	time.Sleep(time.Second)
	heal()
	healed := time.Now()
	rig.Eventually(t, "the backend is tried again", func() bool { return len(w.arrivals.between(healed, time.Now())) > 0 })
	back := w.arrivals.between(healed, time.Now())[0]
	all := w.stopAfter(seconds * time.Second)

	usual := all.sentBetween(died.Add(-warmUp), died).shareOf("a")
	ofUsual := func(from, until int) float64 {
		return all.sentBetween(back.Add(time.Duration(from)*time.Second), back.Add(time.Duration(until)*time.Second)).shareOf("a") / usual
	}
	ramp := newTable(fmt.Sprintf("A backend that had %s of %d requests a second returns 500 for a second, and recovers.", percent(usual), rate),
		"Second after its first answer", "Share of its usual traffic")
	for second := range seconds {
		ramp.add(second+1, percent(ofUsual(second, second+1)))
	}
	ramp.print()

	all.printLosses("Lost requests")
	// Single seconds hold too few requests to judge by.
	start, end := ofUsual(0, 2), ofUsual(seconds-4, seconds)
	summary := newTable("Recovery", "", "Measured", "Target", "")
	summary.add("First 2 s", percent(start), "about 5%: from 2% to 10%", target(t, start >= 0.02 && start <= 0.1, "recovery begins at about 5%%"))
	summary.add("Last 4 s", percent(end), "at least 75%", target(t, end >= 0.75, "the backend gets its traffic back"))
	summary.add("Requests lost", all.lost(), "none", target(t, all.lost() == 0, "no request is lost"))
	summary.print()
}
