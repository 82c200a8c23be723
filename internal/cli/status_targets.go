package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"tradewind/internal/routing"
	"tradewind/internal/status"
)

// Padded headers line one model's table up with the next. The columns from "plan" on are left out where they are empty.
var targetHeader = []string{"backend     ", "condition ", "share", "plan", "   load", " ttft", "success", "probe", "queue"}

func printTargets(out io.Writer, fleet *status.Status) {
	for rest := fleet.Targets; len(rest) > 0; {
		count := slices.IndexFunc(rest, func(t status.Target) bool { return t.Model != rest[0].Model })
		if count < 0 {
			count = len(rest)
		}
		printModel(out, rest[:count], fleet.Blind != "")
		rest = rest[count:]
	}
}

func printModel(out io.Writer, targets []status.Target, blind bool) {
	rate := 0.0
	for _, t := range targets {
		rate += t.Rate
	}
	heading := fmt.Sprintf("%s (%s", targets[0].Model, targets[0].Strategy)
	if rate > 0 && !blind {
		heading += fmt.Sprintf(", %s requests/s", strconv.FormatFloat(rate, 'f', decimalsFor(rate), 64))
	}
	printWrapped(out, "", heading+")")

	names := distinctNames(targets, func(t status.Target) (string, string) { return t.Backend, t.BackendModel })
	lines := [][]string{slices.Clone(targetHeader)}
	for i, t := range targets {
		lines = append(lines, targetRow(names[i], t, blind, rate > 0))
	}
	printTable(out, "  ", 2, withoutEmptyColumns(lines, 3))
	for i, t := range targets {
		if notes := notesOn(t); len(notes) > 0 {
			printWrapped(out, "  ", names[i]+": "+strings.Join(notes, "; "))
		}
	}
	fmt.Fprintln(out)
}

func decimalsFor(rate float64) int {
	switch {
	case rate < 1:
		return 2
	case rate < 10:
		return 1
	}
	return 0
}

// distinctNames calls each target by its backend, and adds the detail where a backend comes twice.
func distinctNames[T any](targets []T, nameOf func(T) (backend, detail string)) []string {
	counts, names := map[string]int{}, make([]string, len(targets))
	for _, t := range targets {
		backend, _ := nameOf(t)
		counts[backend]++
	}
	for i, t := range targets {
		backend, detail := nameOf(t)
		if names[i] = backend; counts[backend] > 1 && detail != "" {
			names[i] += " " + detail
		}
	}
	return names
}

func targetRow(name string, t status.Target, blind, anyTraffic bool) []string {
	condition, load := string(t.Condition), strconv.Itoa(t.InFlight)
	share, plan, success, probe, queue := unknown, unknown, unknown, unknown, unknown
	if blind {
		if load = unknown; t.Condition == routing.Healthy {
			condition = "unknown"
		}
	} else if anyTraffic {
		share = percent(t.TrafficShare)
	}
	if t.PlannedShare != nil {
		plan = percent(*t.PlannedShare)
	}
	if t.Limit > 0 {
		load += "/" + strconv.Itoa(t.Limit)
	}
	if t.Samples > 0 {
		success = percent(t.Success)
	}
	if t.Probe != nil {
		probe = age(t.Probe.Age)
	}
	if t.Queue != nil {
		queue = fmt.Sprintf("%d (%s)", t.Queue.Waiting, age(t.Queue.Age))
	}
	return []string{name, condition, share, plan, load, orUnknown(t.FirstToken, brief), success, probe, queue}
}

func notesOn(t status.Target) (notes []string) {
	switch t.Condition {
	case routing.Draining:
		notes = append(notes, percent(t.Moved)+" moved")
	case routing.Degraded, routing.Recovering:
		notes = append(notes, "gets "+percent(t.Share)+" of its usual traffic")
	default:
	}
	if t.Reason != "" {
		notes = append(notes, t.Why())
	}
	if t.Probe != nil && t.Probe.Problem != "" {
		notes = append(notes, "last probe: "+t.Probe.Problem)
	}
	if t.Remaining > 0 {
		notes = append(notes, fmt.Sprintf("%s for another %s", t.Condition, brief(t.Remaining)))
	}
	return notes
}
