package cli

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tradewind/internal/overrides"
)

func newDisableCommand() *cobra.Command {
	var order overrides.DisableOrder
	cmd := &cobra.Command{
		Use:   "disable BACKEND",
		Short: "Send a backend no more requests, from now on",
		Long:  "Send a backend no more requests, from now on. Those that are running finish.",
		Args:  oneBackend,
	}
	cmd.Flags().StringVar(&order.For, "for", "", "enable it again after this `TIME`, such as 30m")
	return adminCommand(cmd, func(call adminCall) error {
		if order.Backend = call.args[0]; cmd.Flags().Changed("for") && order.For == "" {
			return errors.New("--for needs a length of time such as 30m")
		}
		return call.order("disable", order)
	})
}

func newEnableCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "enable BACKEND", Short: "End a backend's disable or drain", Args: oneBackend}
	return adminCommand(cmd, func(call adminCall) error {
		return call.order("enable", overrides.EnableOrder{Backend: call.args[0]})
	})
}

func newDrainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain BACKEND",
		Short: "Move a backend's traffic to the others, gradually",
		Long: "Move a backend's traffic to the others. The move pauses while they can't take\n" +
			"more. On a backend that is draining already, it carries on from where that is.",
		Args: oneBackend,
	}
	rate := cmd.Flags().String("rate", "10%", "`PERCENT` of its traffic to move each minute")
	wait := cmd.Flags().Bool("wait", false, "return when all has moved and nothing is in flight")
	return adminCommand(cmd, func(call adminCall) error {
		order := overrides.DrainOrder{Backend: call.args[0]}
		if cmd.Flags().Changed("rate") {
			// A bare 0.5 could mean either half or half a percent.
			number, isPercent := strings.CutSuffix(*rate, "%")
			percent, err := strconv.ParseFloat(number, 64)
			if !isPercent || err != nil || !(percent > 0) || math.IsInf(percent, 0) {
				return fmt.Errorf("--rate: %q is not a percentage above 0, such as 10%%", *rate)
			}
			order.Rate = percent / 100
		}
		if err := call.order("drain", order); err != nil || !*wait {
			return err
		}
		return awaitDrain(call, order.Backend)
	})
}

func newWeightCommand() *cobra.Command {
	var order overrides.WeightOrder
	cmd := &cobra.Command{
		Use:   "weight BACKEND [WEIGHT]",
		Short: "Replace a backend's weight, or go back to the config's",
		Long: "Replace a backend's weight, or go back to the config's. Weights count under\n" +
			"the strategy weighted, and under any strategy while no extproc is up.",
		Args: func(_ *cobra.Command, args []string) error {
			if order.Reset && len(args) == 1 || !order.Reset && len(args) == 2 {
				return nil
			}
			return errors.New("write tradewind weight BACKEND WEIGHT, or tradewind weight BACKEND --reset")
		},
	}
	cmd.Flags().StringVar(&order.Model, "model", "", "only for this `MODEL`, as the config names it")
	cmd.Flags().BoolVar(&order.Reset, "reset", false, "go back to the weight in the config")
	return adminCommand(cmd, func(call adminCall) error {
		if order.Backend = call.args[0]; !order.Reset {
			weight, err := strconv.Atoi(call.args[1])
			if err != nil {
				return fmt.Errorf("the weight %q is not a whole number", call.args[1])
			}
			order.Weight = &weight
		}
		return call.order("weight", order)
	})
}

func oneBackend(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("name one backend, as in: tradewind %s", cmd.Use)
	}
	return nil
}

// order sends an order about the backend that the first argument names, and prints what is now in force on it.
func (c adminCall) order(name string, order any) error {
	var receipt overrides.Receipt
	if err := c.Post(c.cmd.Context(), name, order, &receipt); err != nil {
		return err
	}
	return c.print(receipt, func(out io.Writer) {
		if len(receipt.Overrides) == 0 {
			fmt.Fprintf(out, "%s has no overrides\n", c.args[0])
		}
		for _, o := range receipt.Overrides {
			fmt.Fprintln(out, o.Describe(time.Local))
		}
		for _, warning := range receipt.Warnings {
			printWrapped(c.cmd.ErrOrStderr(), "warning: ", warning)
		}
	})
}
