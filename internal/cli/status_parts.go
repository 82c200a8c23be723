package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"tradewind/internal/status"
)

// strayOverrides says of each override whether the config lacks what it names.
func strayOverrides(fleet *status.Status) (stray []bool) {
	known := map[[2]string]bool{}
	for _, t := range fleet.Targets {
		known[[2]string{t.Backend, t.Model}], known[[2]string{t.Backend, ""}] = true, true
	}
	for _, o := range fleet.Overrides {
		stray = append(stray, !known[[2]string{o.Backend, o.Model}])
	}
	return stray
}

func printParts(out io.Writer, fleet *status.Status, stray []bool) {
	section := func(label string, lines ...string) {
		if len(lines) == 0 {
			lines = []string{"none"}
		}
		printSection(out, label, lines...)
	}
	if fleet.Blind != "" {
		section("Note", "the figures above are incomplete: "+fleet.Blind)
	}
	if fleet.Region != "" {
		section("Seen from", fleet.Region)
	}
	var orders []string
	for i, o := range fleet.Overrides {
		if orders = append(orders, o.Describe(time.Local)); stray[i] {
			orders[i] += ", but the config has no such target"
		}
	}
	section("Overrides", orders...)
	section("Extprocs", extprocLines(fleet)...)
	section("Envoys", envoyLines(fleet)...)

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

func extprocLines(fleet *status.Status) (lines []string) {
	for _, e := range fleet.Extprocs {
		heard := "reporting"
		if e.Silent {
			heard = "silent for " + age(e.Age)
		}
		lines = append(lines, e.Name+status.InRegion(e.Region)+": "+heard)
	}
	for _, e := range fleet.Unreported {
		lines = append(lines, e.Name+status.InRegion(e.Region)+": connected, but no report is seen")
	}
	return lines
}

func envoyLines(fleet *status.Status) (lines []string) {
	for _, e := range fleet.Envoys {
		if len(e.Rejected) == 0 {
			lines = append(lines, fmt.Sprintf("%s: accepted the config (%s)", e.Describe(), e.AcceptedVersion()))
		}
		for _, kind := range slices.Sorted(maps.Keys(e.Rejected)) {
			lines = append(lines, fmt.Sprintf("%s: REJECTED a %s, and keeps %s: %s", e.Describe(), kind, e.AcceptedVersion(), e.Rejected[kind]))
		}
	}
	return lines
}
