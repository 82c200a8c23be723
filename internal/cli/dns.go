package cli

import "github.com/spf13/cobra"

// PLACEHOLDER
func newDNSCommand() *cobra.Command { return &cobra.Command{Use: "dns"} }
