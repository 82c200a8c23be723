package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
	"github.com/spf13/cobra"

	"tradewind/internal/routing"
	"tradewind/internal/status"
)

const (
	terminalWidth = 80
	// nameWidth is what the other columns leave.
	nameWidth = 16
	unknown   = "-"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show how every backend and every part stands", Args: cobra.NoArgs}
	return adminCommand(cmd, func(call adminCall) error {
		var fleet status.Status
		if err := call.Get(cmd.Context(), "status", nil, &fleet); err != nil {
			return err
		}
		return call.print(fleet, func(out io.Writer) {
			printTargets(out, &fleet)
			printParts(out, &fleet)
		})
	})
}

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
	grid := table.NewWriter()
	style := table.StyleDefault
	style.Options, style.Box.PaddingLeft, style.Box.PaddingRight = table.OptionsNoBordersAndSeparators, "  ", ""
	grid.SetStyle(style)
	grid.SuppressTrailingSpaces()
	grid.AppendHeader(table.Row{"backend", "condition", "share", "load", "ttft", "success", "probe", "queue"})
	columns := []table.ColumnConfig{{Number: 1, WidthMin: nameWidth, WidthMax: nameWidth}, {Number: 2, WidthMin: len(routing.Recovering)}}
	// Set widths line one model's table up with the next.
	for i, width := range []int{5, 7, 5, 7, 5, 7} {
		columns = append(columns, table.ColumnConfig{Number: 3 + i, WidthMin: width, Align: text.AlignRight, AlignHeader: text.AlignRight})
	}
	grid.SetColumnConfigs(columns)
	names := make([]string, len(targets))
	for i, t := range targets {
		names[i] = t.Backend
		if slices.ContainsFunc(targets, func(o status.Target) bool { return o.Backend == t.Backend && o.BackendModel != t.BackendModel }) {
			names[i] += " " + t.BackendModel
		}
		grid.AppendRow(targetRow(names[i], t, blind))
	}
	fmt.Fprintf(out, "%s\n%s\n", targets[0].Model, grid.Render())
	for i, t := range targets {
		if notes := notesOn(t); len(notes) > 0 {
			printWrapped(out, "  ", names[i]+": "+strings.Join(notes, "; "))
		}
	}
	fmt.Fprintln(out)
}

func targetRow(name string, t status.Target, blind bool) table.Row {
	condition, share := string(t.Condition), percent(t.Share)
	load, firstToken, success, probe, queue := strconv.Itoa(t.InFlight), unknown, unknown, unknown, unknown
	if blind {
		if load = unknown; t.Share > 0 {
			share = unknown
		}
		if t.Condition == routing.Healthy {
			condition = "unknown"
		}
	}
	if t.Limit > 0 {
		load += "/" + strconv.Itoa(t.Limit)
	}
	if t.FirstToken > 0 {
		firstToken = brief(t.FirstToken)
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
	return table.Row{name, condition, share, load, firstToken, success, probe, queue}
}

func notesOn(t status.Target) (notes []string) {
	if t.Condition == routing.Draining {
		notes = append(notes, percent(t.Moved)+" moved")
	}
	if t.Condition == routing.Paused {
		// The reason is a failure class, spelled as in the metrics.
		notes = append(notes, strings.ReplaceAll(t.Reason, "_", " "))
	} else if t.Reason != "" {
		notes = append(notes, t.Reason)
	}
	if t.Probe != nil && t.Probe.Problem != "" {
		notes = append(notes, "last probe: "+t.Probe.Problem)
	}
	if t.Remaining > 0 {
		notes = append(notes, fmt.Sprintf("%s for another %s", t.Condition, brief(t.Remaining)))
	}
	return notes
}

func printParts(out io.Writer, fleet *status.Status) {
	section := func(label string, lines ...string) {
		if len(lines) == 0 {
			lines = []string{"none"}
		}
		for _, line := range lines {
			printWrapped(out, fmt.Sprintf("%-11s", label), line)
			label = ""
		}
	}
	if fleet.Blind != "" {
		section("Note", "the figures above are incomplete: "+fleet.Blind)
	}
	if fleet.Region != "" {
		section("Seen from", fleet.Region)
	}

	var orders, extprocs, envoys []string
	for _, o := range fleet.Overrides {
		line := describeOverride(o)
		if !slices.ContainsFunc(fleet.Targets, func(t status.Target) bool { return t.Backend == o.Backend && cmp.Or(o.Model, t.Model) == t.Model }) {
			line += ", but the config has no such target"
		}
		orders = append(orders, line)
	}
	for _, e := range fleet.Extprocs {
		heard := "reporting"
		if e.Silent {
			heard = "silent for " + age(e.Age)
		}
		extprocs = append(extprocs, e.Name+inRegion(e.Region)+": "+heard)
	}
	for _, e := range fleet.Envoys {
		name := fmt.Sprintf("%s %s%s", e.ID, e.Version, inRegion(e.Region))
		if strings.Contains(e.Address, ":") { // A socket's peer has no address worth showing.
			name += " at " + e.Address
		}
		if len(e.Rejected) == 0 {
			envoys = append(envoys, name+": accepted the config")
		}
		for _, kind := range slices.Sorted(maps.Keys(e.Rejected)) {
			envoys = append(envoys, fmt.Sprintf("%s: REJECTED a %s: %s", name, kind, e.Rejected[kind]))
		}
	}
	section("Overrides", orders...)
	section("Extprocs", extprocs...)
	section("Envoys", envoys...)

	switch {
	case !fleet.Redis.Configured:
		section("Redis", "not configured")
	case fleet.Redis.Reachable:
		section("Redis", "reachable")
	default:
		section("Redis", "UNREACHABLE: "+cmp.Or(fleet.Redis.Error, "no answer yet"))
	}
	if fleet.ConfigError == "" {
		section("Config", "the file on disk is in force")
	} else {
		section("Config", strings.Split("the latest edit was NOT APPLIED:\n"+fleet.ConfigError, "\n")...)
	}
}

// printWrapped breaks a line between words, and indents what follows under its first word. A longer word, such
// as a path, stays whole.
func printWrapped(out io.Writer, prefix, line string) {
	words := strings.Split(line, " ")
	current := prefix + words[0]
	for _, word := range words[1:] {
		if text.StringWidth(current+" "+word) <= terminalWidth {
			current += " " + word
			continue
		}
		fmt.Fprintln(out, current)
		current = strings.Repeat(" ", max(len(prefix), 4)) + word
	}
	fmt.Fprintln(out, current)
}

func inRegion(region string) string {
	if region == "" {
		return ""
	}
	return " in " + region
}

func percent(ratio float64) string { return fmt.Sprintf("%.0f%%", ratio*100) }

func age(seconds float64) string {
	return (time.Duration(seconds) * time.Second).String()
}

func brief(seconds float64) string {
	switch {
	case seconds < 1:
		return fmt.Sprintf("%.0fms", seconds*1000)
	case seconds < 10:
		return fmt.Sprintf("%.1fs", seconds)
	default:
		return age(seconds)
	}
}
