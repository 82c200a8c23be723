//go:build bench

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"tradewind/internal/rig"
)

// figure is a row of a table: one number for each case.
type figure struct {
	name string
	of   func(comparison) any
}

func printFigures(title string, comparisons []comparison, figures ...figure) {
	if len(comparisons) == 0 {
		return
	}
	header := []string{""}
	for _, c := range comparisons {
		header = append(header, c.name)
	}
	report := newTable(fmt.Sprintf("%s Medians of %d interleaved runs.", title, *runs), header...)
	for _, f := range figures {
		row := []any{f.name}
		for _, c := range comparisons {
			row = append(row, f.of(c))
		}
		report.add(row...)
	}
	report.print()
}

type part func(sample) time.Duration

func (p part) microseconds(samples []sample, q float64) int {
	var values []time.Duration
	for _, s := range samples {
		values = append(values, p(s))
	}
	return int(quantile(values, q).Round(time.Microsecond).Microseconds())
}

func (p part) plain(c comparison) any   { return p.microseconds(c.plain, 0.5) }
func (p part) gateway(c comparison) any { return p.microseconds(c.gateway, 0.5) }

func (p part) added(c comparison) any {
	return p.microseconds(c.gateway, 0.5) - p.microseconds(c.plain, 0.5)
}

func (p part) spread(c comparison) any {
	return fmt.Sprintf("%d to %d", p.microseconds(c.gateway, 0), p.microseconds(c.gateway, 1))
}

func printCosts(comparisons []comparison) {
	envoy := part(func(s sample) time.Duration { return s.envoy })
	extproc := part(func(s sample) time.Duration { return s.extproc })
	both := part(func(s sample) time.Duration { return s.envoy + s.extproc })
	printFigures(fmt.Sprintf("CPU in µs per request. Envoy, with one worker, and the extproc share one core. "+
		"Plain requests come %d at once, and chunks %s apart.", plainClients, chunkInterval), comparisons,
		figure{"Plain Envoy", both.plain},
		figure{"Tradewind", both.gateway},
		figure{"Tradewind's Envoy", envoy.gateway},
		figure{"Tradewind's extproc", extproc.gateway},
		figure{"Added", both.added},
		figure{"Tradewind, lowest to highest run", both.spread},
	)
}

func printLatencies(comparisons []comparison) {
	median := part(func(s sample) time.Duration { return s.median })
	p99 := part(func(s sample) time.Duration { return s.p99 })
	printFigures("Latency in µs at concurrency 1.", comparisons,
		figure{"Plain Envoy, median", median.plain},
		figure{"Tradewind, median", median.gateway},
		figure{"Added, median", median.added},
		figure{"Plain Envoy, P99", p99.plain},
		figure{"Tradewind, P99", p99.gateway},
		figure{"Added, P99", p99.added},
	)
}

// saveProfile has a run of its own, because profiling costs CPU. It shares the time evenly among the cases.
func saveProfile(t *testing.T, g *rig.Gateway, cases []benchCase) {
	const seconds = 20
	fetched := make(chan string, 1)
	go func() {
		fetched <- rig.Fetch(fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%d", g.Extprocs[0].Admin, seconds))
	}()
	for _, c := range cases {
		side{name: "Tradewind", client: g.Client}.drive(t, c.call, max(c.clients, 1), seconds*time.Second/time.Duration(len(cases)))
	}
	content := <-fetched
	if content == "" {
		t.Fatal("the extproc gave no profile")
	}
	file := *profile
	if !filepath.IsAbs(file) {
		file = filepath.Join("..", "..", file) // A test runs in its package's folder, and make at the repository's root.
	}
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	fmt.Printf("\nThe extproc's CPU profile is in %s.\n", *profile)
}
