package cli

import "github.com/spf13/cobra"

// PLACEHOLDER
func newVersionCommand() *cobra.Command { return &cobra.Command{Use: "version"} }
