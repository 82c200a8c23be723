package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tradewind/internal/config"
	"tradewind/internal/geodns"
)

func newDNSCommand() *cobra.Command {
	var options geodns.Options
	cmd := &cobra.Command{
		Use:   "dns DOMAIN",
		Short: "Write gdnsd config that leads to the nearest healthy gateway",
		Long: `Write gdnsd config that sends clients to the nearest healthy gateway.

DOMAIN leads to any gateway. europe.DOMAIN, us.DOMAIN and so on lead only to the
gateways of that scope, even while all of those are down. Addresses and client
networks come from regions.NAME.gateway.dns in the config.`,
		Example: `  tradewind dns llm.example.com
  tradewind dns llm.example.com --nameserver ns1.example.com --out /etc/gdnsd`,
		Args: cobra.ExactArgs(1),
	}
	file, flags := configFlag(cmd), cmd.Flags()
	folder := flags.String("out", "", "gdnsd's config `FOLDER`; without it, nothing is written")
	flags.StringSliceVar(&options.Nameservers, "nameserver", nil, "`NAME` of a gdnsd server; repeat it for each")
	flags.StringVar(&options.GeoIP, "geoip", "", "MaxMind database `FILE`, as gdnsd finds it")
	asJSON := flags.Bool("json", false, "print the names as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := config.LoadOffline(*file)
		if err != nil {
			return err
		}
		options.Domain = args[0]
		zone, err := geodns.Build(cfg, options)
		if err != nil {
			return err
		}
		var written []string
		if *folder != "" {
			if written, err = zone.Write(*folder); err != nil {
				return err
			}
		}
		for _, warning := range zone.Warnings(cfg) {
			printWrapped(cmd.ErrOrStderr(), "", "Warning: "+warning)
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), zone)
		}
		printDNSNames(cmd.OutOrStdout(), zone)
		printDNSSteps(cmd.OutOrStdout(), written)
		return nil
	}
	return cmd
}

func printDNSNames(out io.Writer, zone *geodns.Zone) {
	for _, name := range zone.Names {
		fmt.Fprintf(out, "%s (%s)\n", name.Host, name.Scope)
		rest := "all clients"
		for _, clients := range zone.Clients {
			if order := name.Nearest[clients.Region]; !slices.Equal(order, name.Default) {
				printWrapped(out, "  ", "clients near "+clients.Region+": "+strings.Join(order, ", then "))
				rest = "other clients"
			}
		}
		printWrapped(out, "  ", rest+": "+strings.Join(name.Default, ", then "))
	}
}

func printDNSSteps(out io.Writer, written []string) {
	if len(written) == 0 {
		fmt.Fprintln(out, "\nNothing was written. For that, add --out FOLDER and --nameserver NAME.")
		return
	}
	fmt.Fprintf(out, `
Wrote
  %s

gdnsd's config needs this line at its top level. If it already has service_types
or plugins, include service_types, maps and resources in those instead.

  %s

Then run: gdnsdctl replace
`, strings.Join(written, "\n  "), geodns.IncludeLine)
}
