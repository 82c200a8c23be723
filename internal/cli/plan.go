package cli

import "github.com/spf13/cobra"

// PLACEHOLDER
func newPlanCommand() *cobra.Command { return &cobra.Command{Use: "plan"} }
