package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"tradewind/envoy"
	"tradewind/internal/wire"
)

func newEnvoyConfigCommand() *cobra.Command {
	var (
		bootstrap envoy.Bootstrap
		route     envoy.EdgeRoute
		dropIn    bool
		maxHeap   func() (uint64, error)
	)
	cmd := &cobra.Command{
		Use:   "envoy-config",
		Short: "Print an Envoy bootstrap, or the lines to add to yours",
		Long: `Print an Envoy bootstrap, or the lines that add Tradewind to yours.

Neither holds a secret. Envoy gets its keys from tradewind xds, and reads the
token for it, if there is one, from ` + wire.TokenVariable + ` in its own environment.

An edge under Envoy Gateway or Istio can't take those lines. For it,
--control-plane prints the resources that send one route to Tradewind's Envoy.`,
		Example: `  tradewind envoy-config --xds xds:18000 > envoy.yaml
  tradewind envoy-config --edge
  tradewind envoy-config --control-plane istio --gateway istio-system/public`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if bootstrap.MaxHeap, err = maxHeap(); err != nil {
				return err
			}
			render := bootstrap.Whole
			if dropIn {
				render = bootstrap.DropIn
			} else if cmd.Flags().Changed("control-plane") {
				render = route.Resources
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
	maxHeap = maxHeapFlag(cmd)
	credentialFlags(cmd, &bootstrap.TLS)
	cmd.MarkFlagsMutuallyExclusive("edge", "admin")
	cmd.MarkFlagsMutuallyExclusive("edge", "max-heap")
	edgeRouteFlags(cmd, &route)
	return cmd
}

func edgeRouteFlags(cmd *cobra.Command, route *envoy.EdgeRoute) {
	flags := cmd.Flags()
	flags.SortFlags = false
	var forBootstrap []string
	flags.VisitAll(func(flag *pflag.Flag) { forBootstrap = append(forBootstrap, flag.Name) })

	flags.StringVar(&route.ControlPlane, "control-plane", "", "`NAME` of the edge's: "+strings.Join(envoy.ControlPlanes, " or "))
	flags.StringVar(&route.Gateway, "gateway", "", "the edge's Gateway, as `NS/NAME`")
	flags.StringVar(&route.Service, "service", "tradewind/tradewind:8080", "`SERVICE` of Tradewind's Envoy")
	flags.StringVar(&route.Hostname, "hostname", "", "`HOST` that clients call (default any)")
	flags.StringVar(&route.TenantHeader, "tenant-header", wire.TenantHeader, "`NAME` in gateway.tenant_header")
	flags.StringVar(&route.JWT.Issuer, "jwt-issuer", "", "have the edge check tokens from this `ISSUER`")
	flags.StringVar(&route.JWT.Audience, "jwt-audience", "", "`AUDIENCE` that the tokens must be for")
	flags.StringVar(&route.JWT.KeysURL, "jwt-keys", "", "`URL` of the issuer's JWKS")
	flags.StringVar(&route.JWT.Claim, "jwt-claim", "", "`CLAIM` that holds the tenant's name")
	cmd.MarkFlagsRequiredTogether("control-plane", "gateway")
	cmd.MarkFlagsRequiredTogether("jwt-issuer", "jwt-audience", "jwt-keys", "jwt-claim")

	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		flags.Visit(func(flag *pflag.Flag) {
			switch ofBootstrap := slices.Contains(forBootstrap, flag.Name); {
			case ofBootstrap && flags.Changed("control-plane"):
				err = fmt.Errorf("--%s is for a bootstrap, and does not go with --control-plane", flag.Name)
			case !ofBootstrap && !flags.Changed("control-plane"):
				err = fmt.Errorf("--%s needs --control-plane", flag.Name)
			}
		})
		return err
	}
}
