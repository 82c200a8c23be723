// Package cli is the tradewind command.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Main runs the command line and returns the exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal starts a graceful stop; a second one ends the process at once.
	context.AfterFunc(ctx, stop)

	if err := newRootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "tradewind",
		Short:         "One endpoint for LLM inference spread over many clouds and regions",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	cobra.EnableCommandSorting = false
	root.AddCommand(
		newDemoCommand(), newInitCommand(), newCheckCommand(), newRunCommand(),
		newStatusCommand(), newDrainCommand(), newDisableCommand(), newEnableCommand(), newWeightCommand(),
		newCostCommand(), newImportPricesCommand(), newCanaryCommand(),
		newXDSCommand(), newExtprocCommand(), newEnvoyConfigCommand(), newMockCommand(), newHealthCommand(),
		newSimulateCommand(), newTuneCommand(),
	)
	return root
}

func configFlag(cmd *cobra.Command) *string {
	return cmd.Flags().StringP("config", "c", "tradewind.yaml", "config `FILE`")
}
