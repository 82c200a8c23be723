package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"tradewind/internal/study/report"
)

func newTuneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tune [TRACE]",
		Short: "Find the cheapest setting of a strategy that holds the SLO",
		Long: "Find the setting of a strategy that costs least and holds the SLO, and print the\n" +
			"config lines for it. It exits with 1 if no setting holds the SLO.\n\n" + aboutTraces,
		Example: `  tradewind tune requests.jsonl --backends backends.yaml
  tradewind tune --strategy utility --fault surge`,
	}
	inputs := newStudyFlags(cmd)
	name := cmd.Flags().String("strategy", "", "`NAME` of the strategy to tune (default the model's own)")
	seeds := cmd.Flags().Int("seeds", 3, "runs of each setting, all of which must hold the SLO")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := inputs.study(cmd, args)
		if err != nil {
			return err
		}
		strategy, err := strategyNamed(cmp.Or(*name, string(s.Model.Strategy)))
		if err != nil {
			return err
		}
		progress, finish := progressBar(cmd.ErrOrStderr())
		curve, err := s.Tune(cmd.Context(), strategy, *seeds, progress)
		if finish(); err != nil {
			return err
		}
		sweep := report.Sweep{Study: s, Curve: curve}
		return cmp.Or(inputs.print(cmd, sweep), sweep.Failure())
	}
	return cmd
}
