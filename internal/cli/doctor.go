package cli

import "github.com/spf13/cobra"

// PLACEHOLDER
func newDoctorCommand() *cobra.Command { return &cobra.Command{Use: "doctor"} }
