package cli

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func TestEveryCommandsHelpFitsATerminal(t *testing.T) {
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		out, err := outputOfTradewind(append(strings.Fields(cmd.CommandPath())[1:], "--help")...)
		if err != nil || cmd.Short == "" || !strings.Contains(out, "Usage:\n  "+cmd.CommandPath()) {
			t.Errorf("%s --help gives %v and:\n%s", cmd.CommandPath(), err, out)
		}
		for line := range strings.SplitSeq(out, "\n") {
			if utf8.RuneCountInString(line) > terminalWidth || strings.Contains(line, "true|false") {
				t.Errorf("%s --help is too wide or cluttered: %s", cmd.CommandPath(), line)
			}
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if !strings.Contains(out, "--"+flag.Name+" ") {
				t.Errorf("%s --help lacks --%s", cmd.CommandPath(), flag.Name)
			}
		})
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(newRootCommand())
}

func TestMistakesOnTheCommandLineSayWhatToWrite(t *testing.T) {
	t.Chdir(t.TempDir())
	for line, want := range map[string]string{
		"why":              "an argument is missing\nUsage: tradewind why REQUEST_ID",
		"explain m n":      "\"n\" is an argument too many\nUsage: tradewind explain MODEL",
		"run my.yaml":      `tradewind run takes no argument such as "my.yaml"; name a config file with -c`,
		"canary begin":     "See tradewind canary --help",
		"drain":            "name one backend",
		"stats":            "Did you mean this?\n\tstatus",
		"status --follow":  "unknown flag: --follow\nSee tradewind status --help",
		"status":           "Or name the admin address with --admin URL",
		"run --max-heap x": `"x" is not a size such as 2GiB`,
	} {
		if _, err := outputOfTradewind(strings.Fields(line)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("tradewind %s gives %v, want %q", line, err, want)
		}
	}
}
