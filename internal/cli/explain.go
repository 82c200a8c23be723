package cli

import "github.com/spf13/cobra"

// PLACEHOLDER
func newExplainCommand() *cobra.Command { return &cobra.Command{Use: "explain"} }
