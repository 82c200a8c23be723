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
	report := newTable(fmt.Sprintf("%s From %d interleaved runs.", title, *runs), header...)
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

func (p part) median(c comparison, side string) time.Duration {
	var values []time.Duration
	for _, s := range c.samples[side] {
		values = append(values, p(s))
	}
	return quantile(values, 0.5)
}

func (p part) added(c comparison, side string) time.Duration {
	return p.median(c, side) - p.median(c, plainName)
}

// row shows one side's figure in microseconds.
func row(name, side string, of func(comparison, string) time.Duration) figure {
	return figure{name, func(c comparison) any { return int(of(c, side).Round(time.Microsecond).Microseconds()) }}
}

// share shows ours as a part of the peer's, and fails the test if that is over limit.
func share(t *testing.T, name string, limit float64, of func(comparison, string) time.Duration) figure {
	return figure{fmt.Sprintf("%s, over the peer's (at most %.2f)", name, limit), func(c comparison) any {
		part := ratio(int(of(c, ourName)), int(of(c, peerName)))
		return fmt.Sprintf("%.2f %s", part, target(t, part <= limit, "%s at %s is at most %.2f of the peer's", name, c.name, limit))
	}}
}

func printCosts(t *testing.T, comparisons []comparison) {
	extproc := part(func(s sample) time.Duration { return s.extproc })
	both := part(func(s sample) time.Duration { return s.envoy + s.extproc })
	rows := []figure{row(plainName, plainName, both.median), row(ourName, ourName, both.median), row("of which Go", ourName, extproc.median)}
	if *peer != "" {
		rows = append(rows, row(peerName, peerName, both.median), row("of which Go", peerName, extproc.median),
			share(t, "Added", 1.0/2, both.added), share(t, "Go", 1.0/3, extproc.median))
	}
	printFigures(fmt.Sprintf("CPU in µs per request. Envoy, with one worker, and the extproc share one core. "+
		"Plain requests come %d at once, and chunks %s apart.", plainClients, chunkInterval), comparisons, rows...)
}

func printMemory(comparisons []comparison) {
	peak := func(side string) figure {
		return figure{side, func(c comparison) any {
			most := 0
			for _, s := range c.samples[side] {
				most = max(most, s.memory)
			}
			return most >> 20
		}}
	}
	rows := []figure{peak(plainName), peak(ourName)}
	if *peer != "" {
		rows = append(rows, peak(peerName))
	}
	printFigures("Most resident memory in MiB, of Envoy and the extproc together.", comparisons, rows...)
}

func printLatencies(t *testing.T, comparisons []comparison) {
	var rows []figure
	for name, p := range []part{func(s sample) time.Duration { return s.median }, func(s sample) time.Duration { return s.p99 }} {
		at := [...]string{"median", "P99"}[name]
		rows = append(rows, row(plainName+", "+at, plainName, p.median), row("Added by "+ourName, ourName, p.added))
		if *peer != "" {
			rows = append(rows, row("Added by "+peerName, peerName, p.added), share(t, "Added at "+at, 1, p.added))
		}
	}
	printFigures("Time in µs to a plain reply or a stream's first token, at concurrency 1.", comparisons, rows...)
}

// fromRoot is needed because a test runs in its package's folder, and make at the repository's root.
func fromRoot(file string) string {
	if filepath.IsAbs(file) {
		return file
	}
	return filepath.Join("..", "..", file)
}

// saveProfile has a run of its own, because profiling costs CPU. It shares the time evenly among the cases.
func saveProfile(t *testing.T, g *rig.Gateway, cases []benchCase) {
	const seconds = 20
	fetched := make(chan string, 1)
	go func() {
		fetched <- rig.Fetch(fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%d", g.Extprocs[0].Admin, seconds))
	}()
	for _, c := range cases {
		side{name: ourName, client: g.Client}.drive(t, c.call, max(c.clients, 1), seconds*time.Second/time.Duration(len(cases)))
	}
	content := <-fetched
	if content == "" {
		t.Fatal("the extproc gave no profile")
	}
	if err := os.WriteFile(fromRoot(*profile), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	fmt.Printf("\nThe extproc's CPU profile is in %s.\n", *profile)
}
