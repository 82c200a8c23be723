package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"tradewind/internal/canary"
	"tradewind/internal/config"
	"tradewind/internal/routing"
)

func printCanaries(out io.Writer, report *canary.Report) {
	if len(report.Canaries) == 0 {
		fmt.Fprintln(out, "No canary has been started.")
	}
	for i := range report.Canaries {
		if i > 0 {
			fmt.Fprintln(out)
		}
		printCanary(out, &report.Canaries[i])
	}
	if report.Blind != "" {
		fmt.Fprintln(out)
		printWrapped(out, "Note: ", "nothing is judged, and each share stays as it is, while "+report.Blind)
	}
}

func headline(c *canary.Status) string {
	if c.State == canary.Running {
		return fmt.Sprintf("%s: running on %g%% of the traffic (step %d of %d)", c.Model, c.Steps[c.Step], c.Step+1, len(c.Steps))
	}
	return fmt.Sprintf("%s: %s at %s", c.Model, c.State, c.Since.Format(time.DateTime+" MST"))
}

func printCanary(out io.Writer, c *canary.Status) {
	printWrapped(out, "", headline(c))
	for _, line := range [][2]string{{"Old", describePolicy(c.Old)}, {"New", describePolicy(c.New)}, {"Awaits", c.Awaits}, {"Reason", c.Reason}} {
		if line[1] != "" {
			printWrapped(out, fmt.Sprintf("  %-8s", line[0]), strings.ReplaceAll(line[1], "\n", "; "))
		}
	}
	if f := c.Figures; f != nil && f.Old.Requests+f.New.Requests > 0 {
		const row = "  %-8s%10s%9s%17s%17s%14s\n"
		fmt.Fprintf(out, "\n"+row, fmt.Sprintf("AT %g%%", c.Steps[c.Step]), "REQUESTS", "ERRORS", "P95 FIRST TOKEN", "P95 PLAIN REPLY", "COST/1,000")
		fmt.Fprintf(out, row, armRow("old", f.Old)...)
		fmt.Fprintf(out, row, armRow("new", f.New)...)
	}
	if c.ConfigLines != "" {
		fmt.Fprintf(out, "\nThis policy is in force. To make it permanent, write it in the config:\n\n%s", c.ConfigLines)
	}
}

func armRow(name string, f canary.Figures) []any {
	if f.Requests == 0 {
		return []any{name, "0", unknown, unknown, unknown, unknown}
	}
	wait := func(seconds float64) string {
		if seconds == 0 {
			return unknown
		}
		return time.Duration(seconds * float64(time.Second)).Round(time.Millisecond).String()
	}
	return []any{
		name, strconv.FormatUint(f.Requests, 10), fmt.Sprintf("%.2f%%", 100*float64(f.Errors)/float64(f.Requests)),
		wait(f.FirstTokenP95), wait(f.PlainReplyP95), canary.Dollars(f.CostPer1000),
	}
}

func describePolicy(policy routing.Policy) string {
	if fields := config.TuningFields(policy.Tuning); fields != "" {
		return fmt.Sprintf("%s {%s}", policy.Strategy, fields)
	}
	return string(policy.Strategy)
}

func joinNumbers(numbers []float64, separator string) string {
	texts := make([]string, len(numbers))
	for i, number := range numbers {
		texts[i] = strconv.FormatFloat(number, 'f', -1, 64)
	}
	return strings.Join(texts, separator)
}
