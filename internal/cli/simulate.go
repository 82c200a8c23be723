package cli

import (
	"bytes"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"tradewind/internal/routing"
	"tradewind/internal/study/report"
)

func newSimulateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "simulate [TRACE]",
		Short: "Compare the strategies' cost and latency on a trace",
		Long:  "Replay a trace on the config under each strategy, and compare cost and latency.\n\n" + aboutTraces,
		Example: `  tradewind simulate
  tradewind simulate requests.jsonl --backends backends.yaml --load 2
  tradewind simulate --fault outage:backend=own,at=3m,for=2m --html report.html`,
	}
	inputs := newStudyFlags(cmd)
	names := cmd.Flags().StringSlice("strategy", nil, "`NAMES` of the strategies to run (default all)")
	htmlFile := cmd.Flags().String("html", "", "also write a report with plots to `FILE`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		strategies, err := strategiesNamed(*names)
		if err != nil {
			return err
		}
		s, err := inputs.study(cmd, args)
		if err != nil {
			return err
		}
		progress, finish := progressBar(cmd.ErrOrStderr())
		runs, err := s.Compare(cmd.Context(), strategies, progress)
		if finish(); err != nil {
			return err
		}
		comparison := report.Comparison{Study: s, Runs: runs}
		if err := inputs.print(cmd, comparison); err != nil || *htmlFile == "" {
			return err
		}
		return writeHTMLReport(*htmlFile, comparison)
	}
	return cmd
}

func strategiesNamed(names []string) (strategies []routing.Strategy, err error) {
	if len(names) == 0 {
		return routing.Strategies, nil
	}
	for _, name := range names {
		strategy, err := strategyNamed(name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(strategies, strategy) {
			strategies = append(strategies, strategy)
		}
	}
	return strategies, nil
}

func strategyNamed(name string) (routing.Strategy, error) {
	if !slices.Contains(routing.Strategies, routing.Strategy(name)) {
		return "", fmt.Errorf("--strategy: %q is not one of %v", name, routing.Strategies)
	}
	return routing.Strategy(name), nil
}

func writeHTMLReport(path string, comparison report.Comparison) error {
	var page bytes.Buffer
	if err := comparison.WriteHTML(&page); err != nil {
		return err
	}
	if err := os.WriteFile(path, page.Bytes(), 0o644); err != nil {
		return fmt.Errorf("--html: %w", err)
	}
	return nil
}
