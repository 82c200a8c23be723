package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"tradewind/envoy"
)

// releaseVersion is set by scripts/release and the Dockerfile, through the linker.
var releaseVersion string

type versionReport struct {
	Version     string `json:"version"`
	Commit      string `json:"commit,omitempty"`
	Go          string `json:"go"`
	Platform    string `json:"platform"`
	OldestEnvoy string `json:"oldest_envoy"`
}

// thisVersion falls back on the tag or commit that Go notes when it builds in a clone.
func thisVersion() versionReport {
	report := versionReport{Version: releaseVersion, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH, OldestEnvoy: envoy.OldestVersion}
	if build, known := debug.ReadBuildInfo(); known {
		report.Version = cmp.Or(report.Version, build.Main.Version)
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				report.Commit = setting.Value
			}
		}
	}
	return report
}

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version, and which Envoy it needs", Args: cobra.NoArgs}
	asJSON := cmd.Flags().Bool("json", false, "print it as JSON, with the commit")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		v := thisVersion()
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), v)
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "tradewind %s\nBuilt with %s for %s. Needs Envoy %s or later.\n", v.Version, v.Go, v.Platform, v.OldestEnvoy)
		return err
	}
	return cmd
}
