//go:build savings

package rivals

import (
	"fmt"
	"math"
	"strings"
	"syscall"
	"testing"
	"time"

	"tradewind/internal/routing"
	"tradewind/internal/sim"
)

const (
	seeds      = 5
	mostWasted = 0.05
	// shardRent is in USD an hour for each slot: two H100s for 48 slots, at the median on-demand price of $3.27.
	shardRent = 2 * 3.27 / 48
)

// table is printed whole, in Markdown, so that those of parallel tests do not mix.
type table struct{ strings.Builder }

func newTable(t *testing.T, title string, columns ...string) *table {
	out := new(table)
	fmt.Fprintf(out, "\n%s\n\n| %s |\n|%s\n", title, strings.Join(columns, " | "), strings.Repeat("---|", len(columns)))
	t.Cleanup(func() { fmt.Print(out.String()) })
	return out
}

func (out *table) row(cells ...string) { fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | ")) }

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

func (s score) String() string { return fmt.Sprintf("$%.3f, %s", s.Cost, percent(s.Met)) }

func (s score) against(rival score) string {
	if !rival.holds() {
		return "none holds"
	}
	return fmt.Sprintf("%.2f", s.Cost/rival.Cost)
}

// compare plays every scenario in a world, and checks what must hold in all worlds.
func compare(t *testing.T, w *world) (all []standings) {
	out := newTable(t, w.name+": USD for 1,000 requests, and the share within the SLO",
		"Scenario", "`adaptive`", "Worst seed", "Wasted", "Best default", "Ratio", "Best tuned", "Ratio")
	wasted := 0.0
	for _, scenario := range scenarios {
		c := w.contest(scenario, seeds)
		s := c.rivalsStandings(t)
		s.Ours = c.play(t, adaptive)
		out.row(scenario, s.Ours.String(), percent(s.Ours.WorstMet), percent(s.Ours.Wasted),
			fmt.Sprintf("%s: %s", s.Default.Name, s.Default), s.Ours.against(s.Default),
			fmt.Sprintf("%s: %s", s.Tuned.Name, s.Tuned), s.Ours.against(s.Tuned))
		if s.Tuned.holds() && !s.Ours.holds() {
			t.Errorf("%s: %s holds the SLO, and adaptive has %s", scenario, s.Tuned.Name, percent(s.Ours.Met))
		}
		wasted += s.Ours.Wasted / float64(len(scenarios))
		all = append(all, s)
	}
	out.row("mean", "", "", percent(wasted), "", fmt.Sprintf("%.2f", meanRatio(all, func(s standings) score { return s.Default }, 0)),
		"", fmt.Sprintf("%.2f", meanRatio(all, func(s standings) score { return s.Tuned }, 0)))
	if wasted > mostWasted {
		t.Errorf("%s of attempts were wasted", percent(wasted))
	}
	return all
}

// meanRatio is the geometric mean of our bill over a rival's, where it holds the SLO, with rent added to both.
func meanRatio(all []standings, rival func(standings) score, rentPerHour float64) float64 {
	sum, count := 0.0, 0.0
	for _, s := range all {
		if other := rival(s); other.holds() {
			rent := 1000 * rentPerHour * (runLength - warmUp).Hours() / s.Ours.Requests
			sum, count = sum+math.Log((s.Ours.Cost+rent)/(other.Cost+rent)), count+1
		}
	}
	return math.Exp(sum / count)
}

// TestSavingsSpeed comes first and runs alone, since it reads the CPU time of the whole process.
func TestSavingsSpeed(t *testing.T) {
	cpuTime := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			t.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	trace, setup := azureTrace(t), mixedWorld(t).setup("steady", 1)
	measure := func(strategy routing.Strategy, length time.Duration) time.Duration {
		setup.Record.Models[setup.Model].Strategy, setup.Requests = strategy, sim.Window(trace, 0, length)
		began := cpuTime()
		contest{setup}.play(t, adaptive)
		return (cpuTime() - began).Round(time.Millisecond)
	}
	out := newTable(t, "CPU time to simulate the Azure trace on 3 gateways and 8 backends", "Strategy", "1 hour", "10 hours")
	for _, strategy := range routing.Strategies {
		one, ten := measure(strategy, time.Hour), measure(strategy, 10*time.Hour)
		out.row(string(strategy), one.String(), ten.String())
		if one > time.Second || ten > 13*one {
			t.Errorf("%s took %s for an hour and %s for ten", strategy, one, ten)
		}
	}
}

func TestSavingsWithShards(t *testing.T) {
	t.Parallel()
	all := compare(t, mixedWorld(t))
	byDefault, tuned := func(s standings) score { return s.Default }, func(s standings) score { return s.SpillOver }
	if ratio := meanRatio(all, byDefault, 0); !(ratio <= 0.5) {
		t.Errorf("the bill is %.2f of the best default's", ratio)
	}
	for i, s := range all {
		if s.SpillOver.holds() && s.Ours.Cost > s.SpillOver.Cost {
			t.Errorf("%s: adaptive has %s and tuned spill-over %s", scenarios[i], s.Ours, s.SpillOver)
		}
	}

	rent := 0.0
	for _, m := range shards() {
		rent += float64(m.Slots) * shardRent
	}
	newTable(t, fmt.Sprintf("With the shards' rent of $%.0f an hour in every bill", rent), "Ratio to the best default", "Ratio to tuned spill-over").
		row(fmt.Sprintf("%.2f", meanRatio(all, byDefault, rent)), fmt.Sprintf("%.2f", meanRatio(all, tuned, rent)))
	out := newTable(t, "Every rule at its defaults, with shards, in the steady scenario", "Rule", "Source", "Result")
	for i, rival := range Defaults() {
		out.row(rival.Name, rival.Source, all[0].Defaults[i].String())
	}
}

func TestSavingsWithProvidersOnly(t *testing.T) {
	t.Parallel()
	for i, s := range compare(t, providersWorld(t)) {
		if s.Tuned.holds() && s.Ours.Cost > 1.05*s.Tuned.Cost {
			t.Errorf("%s: adaptive has %s and %s %s", scenarios[i], s.Ours, s.Tuned.Name, s.Tuned)
		}
	}
}

func TestSavingsInAnOffice(t *testing.T) {
	t.Parallel()
	compare(t, officeWorld(measuredTimings(t)))
}

func TestSavingsInBursts(t *testing.T) {
	t.Parallel()
	compare(t, burstyWorld(measuredTimings(t)))
}

func TestSavingsByAffinity(t *testing.T) {
	t.Parallel()
	out := newTable(t, "Mooncake: the share of prompt tokens that were cached",
		"Tokens in each cache", "One shared cache", "`adaptive`", "Ratio", "Result", "Round robin")
	for _, millions := range []int{1, 4, 16} {
		c := mooncakeWorld(t, millions<<20).contest("steady", seeds)
		ours, shared := c.play(t, adaptive), sim.SharedCacheHitRate(c[0])
		out.row(fmt.Sprint(millions, " Mi"), percent(shared), percent(ours.HitRate), fmt.Sprintf("%.3f", ours.HitRate/shared),
			ours.String(), percent(c.play(t, Defaults()[0]).HitRate))
		if ours.HitRate < 0.8*shared || !ours.holds() {
			t.Errorf("%d Mi: the hit rate is %s of a possible %s, and %s met the SLO", millions, percent(ours.HitRate), percent(shared), percent(ours.Met))
		}
	}
}
