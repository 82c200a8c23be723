//go:build chaos

package bench

import (
	"fmt"
	"math"
	"testing"
	"time"

	"tradewind/internal/rig"
)

func TestEveryExtprocDown(t *testing.T) {
	const (
		// shareTolerance is nearly four standard deviations of a share among sharesSample requests.
		shareTolerance, sharesSample = 0.03, 4000
		stepTime                     = 2 * time.Second
	)
	rate := limited(500)
	sharesTime := sharesSample * time.Second / time.Duration(rate)
	regions, weights := []string{"us", "eu", "eu"}, []int{50, 30, 20}
	backends := startFleet(t, quick, quick, quick)
	g := startGateway(t, rig.Options{Env: []string{"GLOBAL_KEY=global", "EUROPE_KEY=europe"}, Config: backends.config(layout{
		backend: func(index int) string { return "region: " + regions[index] },
		target:  func(index int) string { return fmt.Sprint("weight: ", weights[index]) },
		sections: `
gateway: {region: eu}
regions: {us: {scope: US}, eu: {scope: EUROPE}}
tenants: {global: {api_keys: [{env: GLOBAL_KEY}]}, europe: {api_keys: [{env: EUROPE_KEY}], scope: EUROPE}}`,
	})})
	g.KillExtprocs()

	report := newTable("Every extproc is down. Backend a is in the US with weight 50; b and c are in Europe with 30 and 20.",
		"Tenant", "Dead", "Requests", "Lost", "Served by a", "b", "c", "Reached a", "Target", "")
	defer report.print()
	step := func(tenant, dead string, length time.Duration, wanted string, met func(all results, reachedUS int) bool) {
		before := backends[0].Stats().Requests
		all := openLoop(g.Client, rate, halfStreamed(quick, "x-api-key", tenant)).stopAfter(length)
		reachedUS, served := backends[0].Stats().Requests-before, all.where(func(r result) bool { return r.verdict == succeeded })
		share := func(backend string) string {
			if len(served) == 0 {
				return ""
			}
			return percent(served.shareOf(backend))
		}
		isMet := met(all, reachedUS)
		if !isMet {
			all.printLosses("Lost requests, when the target was: " + wanted)
		}
		report.add(tenant, dead, len(all), all.lost(), share("a"), share("b"), share("c"), reachedUS, wanted, target(t, isMet, "%s", wanted))
	}
	staysInEurope := func(all results, reachedUS int) bool { return all.lost() == 0 && reachedUS == 0 }

	step("global", "", sharesTime, "none lost; shares within 3 points of the weights", func(all results, _ int) bool {
		for i, weight := range weights {
			if math.Abs(all.shareOf(backendName(i))-ratio(weight, 100)) > shareTolerance {
				return false
			}
		}
		return all.lost() == 0
	})
	step("europe", "", stepTime, "none lost; none reaches a", staysInEurope)
	backends[1].Stop()
	step("global", "b", stepTime, "none lost", func(all results, _ int) bool { return all.lost() == 0 })
	step("europe", "b", stepTime, "none lost; none reaches a", staysInEurope)
	erring.strike(backends[2])
	step("global", "b, c", stepTime, "none lost", func(all results, _ int) bool { return all.lost() == 0 })
	step("europe", "b, c", stepTime, "none reaches a", func(_ results, reachedUS int) bool { return reachedUS == 0 })
}
