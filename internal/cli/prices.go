package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"tradewind/internal/config"
	"tradewind/internal/prices"
)

func newImportPricesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import-prices CATALOGUE",
		Short: "Print a price list for the config's targets, from models.dev",
		Long: "Print a price list for the config's targets, from the models.dev catalogue.\n" +
			"CATALOGUE is its api.json, as a file or a URL, or a clone of its repository.",
		Example: "  tradewind import-prices https://models.dev/api.json > prices.yaml\n  tradewind import-prices api.json --provider together=togetherai",
		Args:    cobra.ExactArgs(1),
	}
	file := configFlag(cmd)
	providers := cmd.Flags().StringToString("provider", nil, "`BACKEND=ID` names a backend's provider, where its name or host does not")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := config.LoadTargets(*file)
		if err != nil {
			return err
		}
		catalogue, err := prices.ReadCatalogue(cmd.Context(), args[0], cfg.Egress)
		if err != nil {
			return err
		}
		list, leftOut, err := catalogue.Import(cfg, *providers)
		for _, reason := range leftOut {
			fmt.Fprintln(cmd.ErrOrStderr(), "left out", reason)
		}
		if err == nil {
			_, err = fmt.Fprint(cmd.OutOrStdout(), list)
		}
		return err
	}
	return cmd
}
