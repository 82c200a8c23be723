package cli

import (
	"github.com/spf13/cobra"

	"tradewind/internal/demo"
)

func newDemoCommand() *cobra.Command {
	var options demo.Options
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run the gateway and its dashboard over mock clouds, with no keys",
		Args:  cobra.NoArgs,
	}
	findEnvoy := envoyFlag(cmd)
	cmd.Flags().StringVar(&options.Listen, "listen", "", "loopback `ADDRESS` of the gateway (default 127.0.0.1:8080, or a free port)")
	cmd.Flags().StringVar(&options.Admin, "admin", "", "loopback `ADDRESS` of the dashboard (default 127.0.0.1:9090, or a free port)")
	cmd.Flags().DurationVar(&options.Duration, "for", 0, "stop after this `TIME` (default: at Ctrl-C)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if options.EnvoyBinary, err = findEnvoy(); err != nil {
			return err
		}
		options.Out, options.Errors = cmd.OutOrStdout(), cmd.ErrOrStderr()
		return demo.Run(cmd.Context(), options)
	}
	return cmd
}
