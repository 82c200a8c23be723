package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/netip"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"tradewind/internal/admin"
	"tradewind/internal/config"
	"tradewind/internal/gateway"
)

// adminCall is one run of a command that talks to the admin API.
type adminCall struct {
	admin.Client
	cmd    *cobra.Command
	args   []string
	asJSON bool
}

// adminCommand gives cmd the flags -c, --admin and --json, and has it do run.
func adminCommand(cmd *cobra.Command, run func(adminCall) error) *cobra.Command {
	file := configFlag(cmd)
	address := cmd.Flags().String("admin", "", "`URL` of the admin API, in place of -c; any token is in $"+gateway.AdminTokenVariable)
	asJSON := cmd.Flags().Bool("json", false, "print the answer as JSON")
	cmd.MarkFlagsMutuallyExclusive("config", "admin")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		call := adminCall{cmd: cmd, args: args, asJSON: *asJSON, Token: strings.TrimSpace(os.Getenv(gateway.AdminTokenVariable))}
		if cmd.Flags().Changed("admin") {
			err = call.aimAt(*address)
		} else {
			err = call.aimByConfig(*file)
		}
		if err != nil {
			return err
		}
		return run(call)
	}
	return cmd
}

func withScheme(address string) string {
	if strings.Contains(address, "://") {
		return address
	}
	return "http://" + address
}

func (c *adminCall) aimAt(address string) error {
	address = withScheme(address)
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		return fmt.Errorf("--admin needs a URL such as http://127.0.0.1:9090, with any token in %s", gateway.AdminTokenVariable)
	}
	c.URL = strings.TrimRight(address, "/")
	return nil
}

func (c *adminCall) aimByConfig(file string) error {
	section, tokenErr, err := config.LoadAdmin(file)
	if err != nil {
		return fmt.Errorf("%w\nOr name the admin address with --admin URL", err)
	}
	if c.Token = cmp.Or(string(section.Token), c.Token); c.Token == "" && tokenErr != nil {
		return fmt.Errorf("%w\nOr put the token in %s", tokenErr, gateway.AdminTokenVariable)
	}
	address := section.Listen
	if address.Addr().IsUnspecified() {
		address = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), address.Port())
	}
	c.URL = "http://" + address.String()
	return nil
}

// print shows an answer as JSON if that was asked for, and otherwise by asText.
func (c adminCall) print(answer any, asText func(out io.Writer)) error {
	if !c.asJSON {
		asText(c.cmd.OutOrStdout())
		return nil
	}
	return printJSON(c.cmd.OutOrStdout(), answer)
}
