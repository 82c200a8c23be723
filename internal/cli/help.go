package cli

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

func init() { cobra.AddTemplateFunc("fitFlags", fitFlags) }

// addHelp fits every command's flags to the terminal, and has a mistake on its command line say how it is written.
func addHelp(root *cobra.Command) {
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", ".FlagUsages | fitFlags "))
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee %s --help", err, cmd.CommandPath())
	})
	addUsageToMistakes(root)
}

// flagLine parts a line of pflag's into the flag and its meaning, and drops the [=true|false] after each switch.
var flagLine = regexp.MustCompile(`(?m)^( +\S.*?)(?:\[=true\|false\])?   +(.*)$`)

func fitFlags(usages string) string {
	lines, width := flagLine.FindAllStringSubmatch(usages, -1), 0
	for _, line := range lines {
		width = max(width, len(line[1]))
	}
	var fitted strings.Builder
	for _, line := range lines {
		printWrapped(&fitted, fmt.Sprintf("%-*s%s", width, line[1], columnGap), line[2])
	}
	return fitted.String()
}

// printError breaks long lines between words on a terminal. Elsewhere they stay whole, for editors and logs.
func printError(out *os.File, err error) {
	if !term.IsTerminal(int(out.Fd())) {
		fmt.Fprintln(out, err)
		return
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		printWrapped(out, "", line)
	}
}

func addUsageToMistakes(cmd *cobra.Command) {
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			err := check(cmd, args)
			// A command's own words are better than any that fit all.
			if err == nil || !strings.HasPrefix(err.Error(), "accepts ") && !strings.HasPrefix(err.Error(), "unknown command ") {
				return err
			}
			switch {
			case cmd.HasSubCommands():
				return fmt.Errorf("%w\nSee %s --help", err, cmd.CommandPath())
			case len(args) == 0:
				return fmt.Errorf("an argument is missing\nUsage: %s", cmd.UseLine())
			case cmd.Use == cmd.Name() && cmd.Flags().Lookup("config") != nil:
				return fmt.Errorf("%s takes no argument such as %q; name a config file with -c", cmd.CommandPath(), args[0])
			}
			return fmt.Errorf("%q is an argument too many\nUsage: %s", args[len(args)-1], cmd.UseLine())
		}
	}
	for _, sub := range cmd.Commands() {
		addUsageToMistakes(sub)
	}
}
