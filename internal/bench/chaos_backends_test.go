//go:build chaos

package bench

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"tradewind/internal/rig"
)

var scale = flag.Float64("scale", 1, "multiplies the length of the long runs; below 1 is for development, and proves less")

func scaled(length time.Duration) time.Duration { return time.Duration(*scale * float64(length)) }

// warmUp is healthy traffic before the first fault, as a gateway in service would have had.
const warmUp = 3 * time.Second

func TestFaultyBackends(t *testing.T) {
	const wantSuccess = 0.99999
	rate, wantRequests := limited(500), int(300_000**scale)
	ours, theirs := startFleet(t, quick, quick, quick), startFleet(t, quick, quick, quick)
	g := startGateway(t, rig.Options{Config: ours.config(layout{})})
	baseline := startPlainEnvoy(t, true, theirs...)

	gatewayLoad, plainLoad := openLoop(g.Client, rate, halfStreamed(quick)), openLoop(baseline.Client, rate, halfStreamed(quick))
	time.Sleep(warmUp)
	// A fault on a fixed backend would often find it idle, or still out of service from the last one.
	busiest := func(int) (index int) {
		recent := gatewayLoad.latest(rate)
		for i := range ours {
			if recent.shareOf(backendName(i)) > recent.shareOf(backendName(index)) {
				index = i
			}
		}
		return index
	}
	spells := inflictFaults(time.Duration(wantRequests)*time.Second/time.Duration(rate), busiest, ours, theirs)
	plainLoad.stopping.Store(true)
	gateway, plain := gatewayLoad.stop(), plainLoad.stop()

	printSpells(spells, gateway, plain)
	gateway.printLosses("Requests that Tradewind lost")

	// A stream that broke after its first token is left out of both parts of the fraction.
	success := func(rs results) float64 { return ratio(rs.count(succeeded), rs.count(succeeded, failed)) }
	precisely := func(share float64) string { return fmt.Sprintf("%.4f%%", 100*share) }
	summary := newTable("The whole run", "", "Tradewind", "Plain Envoy", "Target", "")
	row := func(name string, of func(results) any, wanted string, met bool) {
		outcome := ""
		if wanted != "" {
			outcome = target(t, met, "%s: %s", name, wanted)
		}
		summary.add(name, of(gateway), of(plain), wanted, outcome)
	}
	row("Requests", func(rs results) any { return len(rs) }, fmt.Sprint("at least ", wantRequests), len(gateway) >= wantRequests)
	row("Failed", func(rs results) any { return rs.count(failed) },
		"plain Envoy fails at least ten times as many", plain.count(failed) >= 10*max(gateway.count(failed), 1))
	row("Success, not counting broken streams", func(rs results) any { return precisely(success(rs)) },
		"at least 99.999%", success(gateway) >= wantSuccess)
	row("Streams that broke after their first token", func(rs results) any { return rs.count(brokeLoudly, brokeSilently) }, "", true)
	row("Success, counting them", func(rs results) any { return precisely(ratio(rs.count(succeeded), len(rs))) }, "", true)
	row("Broken streams that raised no error", func(rs results) any { return rs.count(brokeSilently) }, "none", gateway.count(brokeSilently) == 0)
	row("First token, P99", func(rs results) any { return rs.firstToken(0.99) }, "", true)
	row("First token, slowest", func(rs results) any { return rs.firstToken(1) }, "", true)
	summary.print()
}

func printSpells(spells []spell, gateway, plain results) {
	report := newTable("Tradewind's busiest backend of three is faulty for the first half of each turn. Pairs are Tradewind / plain Envoy.",
		"Fault", "Backend", "Its share the second before", "Requests", "Failed", "Streams broken", "First token, P99.9 in ms")
	for _, s := range spells {
		ours, theirs := gateway.sentBetween(s.from, s.until), plain.sentBetween(s.from, s.until)
		pair := func(of func(results) int) string { return fmt.Sprintf("%d / %d", of(ours), of(theirs)) }
		name := backendName(s.backend)
		report.add(s.name, name, percent(gateway.sentBetween(s.from.Add(-time.Second), s.from).shareOf(name)), len(ours),
			pair(func(rs results) int { return rs.count(failed) }),
			pair(func(rs results) int { return rs.count(brokeLoudly, brokeSilently) }),
			pair(func(rs results) int { return int(rs.firstToken(0.999).Milliseconds()) }))
	}
	report.print()
}
