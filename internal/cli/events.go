package cli

import "github.com/spf13/cobra"

// PLACEHOLDER
func newEventsCommand() *cobra.Command { return &cobra.Command{Use: "events"} }
