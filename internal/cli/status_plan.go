package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"tradewind/internal/fleet"
	"tradewind/internal/status"
)

// printDeployments leaves out the others if only names any.
func printDeployments(out io.Writer, plan *fleet.Report, only []status.Target) {
	for _, d := range plan.Deployments {
		if only != nil && !slices.ContainsFunc(only, func(t status.Target) bool { return t.Deployment == d.Name }) {
			continue
		}
		printWrapped(out, "", fmt.Sprintf("Deployment %s: %d of %d replicas ready, for $%.2f an hour", d.Name, d.Ready, d.Wanted, d.HourlyPrice))
		lines := [][]string{{"pool        ", "region", "planned", "ready", "starting", "failing", "draining"}}
		for _, s := range d.Shards {
			line := []string{s.Pool, s.Region}
			for _, count := range []int{s.Planned, s.Ready, s.Starting, s.Failing, s.Draining} {
				line = append(line, strconv.Itoa(count))
			}
			lines = append(lines, line)
		}
		if len(d.Shards) > 0 {
			printTable(out, "  ", 2, lines)
		}
		for _, note := range notesOnDeployment(&d, plan.Paused) {
			printWrapped(out, "  ", note)
		}
		fmt.Fprintln(out)
	}
}

func notesOnDeployment(d *fleet.DeploymentReport, paused string) (notes []string) {
	for _, s := range d.Shards {
		if s.Problem != "" {
			notes = append(notes, s.Pool+": "+s.Problem)
		}
		if s.Avoided != "" {
			notes = append(notes, fmt.Sprintf("%s: avoided until %s: %s", s.Pool, s.AvoidedUntil.Local().Format(time.TimeOnly), s.Avoided))
		}
	}
	if d.Shortfall != nil {
		notes = append(notes, d.Shortfall.String())
	}
	if paused != "" {
		notes = append(notes, "no replica is started or stopped: "+paused)
	}
	return notes
}
