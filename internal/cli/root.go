// Package cli is the tradewind command.
package cli

import (
	"context"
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
		printError(os.Stderr, err)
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
	addGroup(root, "Start", newDemoCommand(), newInitCommand(), newCheckCommand(), newDoctorCommand(), newRunCommand())
	addGroup(root, "Operate", newStatusCommand(), newExplainCommand(), newWhyCommand(), newEventsCommand(), newCostCommand(),
		newDrainCommand(), newDisableCommand(), newEnableCommand(), newWeightCommand())
	addGroup(root, "Plan", newPlanCommand(), newDNSCommand(), newSimulateCommand(), newTuneCommand(), newCanaryCommand(),
		newImportPricesCommand())
	addGroup(root, "Run in parts", newXDSCommand(), newExtprocCommand(), newEnvoyConfigCommand(), newMockCommand(), newHealthCommand())
	root.AddCommand(newVersionCommand())
	root.Version = thisVersion().Version
	addCompletions(root)
	addHelp(root)
	return root
}

func configFlag(cmd *cobra.Command) *string {
	return cmd.Flags().StringP("config", "c", "tradewind.yaml", "config `FILE`")
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}
