package canary

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"tradewind/internal/config"
)

// Report lists each model's latest canary.
type Report struct {
	Canaries []Status `json:"canaries"`
	// Blind says why the running ones can't be judged. They keep their shares meanwhile.
	Blind string `json:"blind,omitempty"`
}

// Status is a canary as the operator sees it.
type Status struct {
	Canary
	// Awaits says what a running step needs before it can end.
	Awaits string `json:"awaits,omitempty"`
	// ConfigLines make permanent the policy that a canary has left in force.
	ConfigLines string `json:"config_lines,omitempty"`
}

// Report answers for every model, or for the one that the query names. It needs no lease.
func (k *Keeper) Report(ctx context.Context, query url.Values) (Report, error) {
	report, entries := Report{Canaries: []Status{}}, k.book()
	isOther := func(c Canary) bool { return query.Has("model") && c.Model != query.Get("model") }
	var sums tallies
	if running := slices.DeleteFunc(entries.running(), isOther); len(running) > 0 {
		var err error
		sums, _, err = gather(ctx, k.options.Replica.Store, k.options.Replica.Fleet(), running)
		if report.Blind = k.options.Blind(); report.Blind == "" && err != nil {
			report.Blind = "Redis can't be read: " + err.Error()
		}
	}
	for _, c := range slices.DeleteFunc(entries.all(), isOther) {
		report.Canaries = append(report.Canaries, k.describe(c, sums[c.round()]))
	}
	return report, nil
}

// describe needs t only for a canary that is running.
func (k *Keeper) describe(c Canary, t *tally) Status {
	status := Status{Canary: c}
	if c.State != Running {
		if c.overridesConfig() {
			status.ConfigLines = config.PolicyLines(c.Model, c.InForce(), c.Configured)
		}
		return status
	}
	status.Figures, status.Awaits = t.comparison(), c.lacks(t)
	if left := c.timeLeft(k.options.Clock()).Round(time.Second); left > 0 && status.Awaits != "" {
		status.Awaits = fmt.Sprintf("%s more, and %s", left, status.Awaits)
	} else if left > 0 {
		status.Awaits = fmt.Sprintf("%s more", left)
	}
	return status
}
