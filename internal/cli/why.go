package cli

import "github.com/spf13/cobra"

// PLACEHOLDER
func newWhyCommand() *cobra.Command { return &cobra.Command{Use: "why"} }
