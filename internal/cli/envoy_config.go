package cli

import (
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"tradewind/envoy"
	"tradewind/internal/wire"
)

func newEnvoyConfigCommand() *cobra.Command {
	var (
		bootstrap envoy.Bootstrap
		dropIn    bool
		maxHeap   string
	)
	cmd := &cobra.Command{
		Use:   "envoy-config",
		Short: "Print an Envoy bootstrap, or the lines that add Tradewind to yours",
		Long: `Print an Envoy bootstrap, or the lines that add Tradewind to yours.

Neither holds a secret. Envoy gets its keys from tradewind xds, and reads the
token for it, if there is one, from ` + wire.TokenVariable + ` in its own environment.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if bootstrap.MaxHeap, err = humanize.ParseBytes(maxHeap); err != nil || bootstrap.MaxHeap == 0 {
				return fmt.Errorf("--max-heap: %q is not a size such as 2GiB", maxHeap)
			}
			render := bootstrap.Whole
			if dropIn {
				render = bootstrap.DropIn
			}
			text, err := render()
			if err == nil {
				_, err = fmt.Fprint(cmd.OutOrStdout(), text)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&dropIn, "edge", false, "print only the lines to add to an Envoy that runs from a static file")
	flags.StringVar(&bootstrap.XDS, "xds", defaultXDS, "`ADDRESSES` of tradewind xds as Envoy reaches them, with commas between")
	flags.StringVar(&bootstrap.Region, "region", "", "`REGION` of this gateway (default gateway.region)")
	flags.StringVar(&bootstrap.Admin, "admin", "", "loopback `ADDRESS` for Envoy's own admin endpoint")
	flags.StringVar(&maxHeap, "max-heap", humanize.IBytes(envoy.DefaultMaxHeap), "heap `SIZE` near which Envoy refuses new requests")
	credentialFlags(cmd, &bootstrap.TLS)
	cmd.MarkFlagsMutuallyExclusive("edge", "admin")
	cmd.MarkFlagsMutuallyExclusive("edge", "max-heap")
	return cmd
}
