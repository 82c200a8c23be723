package cli

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tradewind/internal/canary"
)

func newCanaryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "canary",
		Short: "Try a new policy on a share of a model's traffic",
		Long: "Try a new strategy or tuning on a share of a model's traffic. The share widens\n" +
			"in steps while errors, P95 and cost are no worse, and otherwise rolls back.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newCanaryStartCommand(), newCanaryStatusCommand(), newCanaryAbortCommand())
	return cmd
}

func newCanaryStartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "start MODEL",
		Short: "Start a canary",
		Long:  "Start a canary. What the flags leave out of the policy stays as it is.",
		Example: "  tradewind canary start gpt-oss-120b --strategy adaptive --wait\n" +
			"  tradewind canary start gpt-oss-120b --tuning price=0.7,latency=0.1",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one model, as in: tradewind canary start MODEL --strategy adaptive")
			}
			return nil
		},
	}
	var order canary.StartOrder
	flags, usual := cmd.Flags(), canary.DefaultPlan
	flags.StringVar(&order.Strategy, "strategy", "", "`NAME` of the strategy to try")
	tuning := flags.StringSlice("tuning", nil, "`FIELDS` to try, such as price=0.7,latency=0.1")
	steps := flags.String("steps", joinNumbers(usual.Steps, ","), "`PERCENTS` of the traffic")
	stepTime := flags.Duration("step-time", usual.StepTime(), "least `TIME` for each step")
	flags.IntVar(&order.MinRequests, "min-requests", usual.MinRequests, "a step waits for `N` in each arm")
	wait := flags.Bool("wait", false, "follow it, and fail unless it completes")
	return adminCommand(cmd, func(call adminCall) (err error) {
		// To the API a zero means the default.
		if *stepTime == 0 || order.MinRequests == 0 {
			return errors.New("--step-time and --min-requests must be above 0")
		}
		order.Model, order.StepSeconds = call.args[0], stepTime.Seconds()
		if order.Steps, err = parseSteps(*steps); err != nil {
			return err
		}
		if order.Tuning, err = parseTuning(*tuning); err != nil {
			return err
		}
		receipt, err := orderCanary(call, "start", order)
		if err != nil {
			return err
		}
		if *wait {
			return awaitCanary(call, receipt.Canary)
		}
		return call.print(receipt, func(out io.Writer) { printCanary(out, &receipt.Canary) })
	})
}

func parseSteps(list string) (steps []float64, err error) {
	for step := range strings.SplitSeq(list, ",") {
		percent, isNumber := finiteNumber(strings.TrimSuffix(step, "%"))
		if !isNumber {
			return nil, fmt.Errorf("--steps: %q is not a list of percentages, such as 5,25,50", list)
		}
		steps = append(steps, percent)
	}
	return steps, nil
}

func parseTuning(fields []string) (map[string]float64, error) {
	tuning := map[string]float64{}
	for _, field := range fields {
		name, text, _ := strings.Cut(field, "=")
		value, isNumber := finiteNumber(text)
		if !isNumber {
			return nil, fmt.Errorf("--tuning: %q is not a name and a number, such as price=0.7", field)
		}
		tuning[strings.TrimSpace(name)] = value
	}
	return tuning, nil
}

func finiteNumber(text string) (float64, bool) {
	number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return number, err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
}

func newCanaryStatusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status [MODEL]", Short: "Show each model's latest canary", Args: cobra.MaximumNArgs(1)}
	return adminCommand(cmd, func(call adminCall) error {
		var report canary.Report
		if err := call.Get(cmd.Context(), "canary", url.Values{"model": call.args}, &report); err != nil {
			return err
		}
		return call.print(report, func(out io.Writer) { printCanaries(out, &report) })
	})
}

func newCanaryAbortCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "abort [MODEL]",
		Short: "Stop a canary, or withdraw a completed one's policy",
		Args:  cobra.MaximumNArgs(1),
	}
	return adminCommand(cmd, func(call adminCall) error {
		receipt, err := orderCanary(call, "abort", canary.AbortOrder{Model: strings.Join(call.args, "")})
		if err != nil {
			return err
		}
		return call.print(receipt, func(out io.Writer) { printCanary(out, &receipt.Canary) })
	})
}

func orderCanary(call adminCall, verb string, order any) (receipt canary.Receipt, err error) {
	if err = call.Post(call.cmd.Context(), "canary/"+verb, order, &receipt); receipt.Warning != "" {
		printWrapped(call.cmd.ErrOrStderr(), "Warning: ", receipt.Warning)
	}
	return receipt, err
}

// awaitCanary prints one line for each step, and then the verdict.
func awaitCanary(call adminCall, shown canary.Status) error {
	ctx, progress := call.cmd.Context(), call.cmd.OutOrStdout()
	if call.asJSON {
		progress = call.cmd.ErrOrStderr()
	}
	printWrapped(progress, "", headline(&shown))
	lastSeen := time.Now()
	for ticks := time.Tick(drainPollInterval); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return errors.New("stopped waiting; the canary goes on")
		}
		var report canary.Report
		if err := call.Get(ctx, "canary", url.Values{"model": {shown.Model}}, &report); err != nil {
			report.Blind = err.Error()
		}
		if report.Blind != "" {
			if time.Since(lastSeen) > blindPeriod {
				return fmt.Errorf("the canary keeps its share, but can't be followed: %s", report.Blind)
			}
			continue
		}
		if lastSeen = time.Now(); len(report.Canaries) != 1 || report.Canaries[0].ID != shown.ID {
			return errors.New("this is no longer the model's latest canary; see tradewind canary status")
		}
		switch latest := report.Canaries[0]; {
		case latest.State != canary.Running:
			return printVerdict(call, &latest)
		case latest.Step != shown.Step:
			shown = latest
			printWrapped(progress, "", headline(&shown))
		}
	}
}

func printVerdict(call adminCall, c *canary.Status) error {
	err := call.print(canary.Receipt{Canary: *c}, func(out io.Writer) { printCanary(out, c) })
	if err == nil && c.State != canary.Completed {
		return errors.New("the canary did not complete")
	}
	return err
}
