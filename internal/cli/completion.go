package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"tradewind/envoy"
	"tradewind/internal/config"
	"tradewind/internal/routing"
	"tradewind/internal/spend"
)

// flagCompletions are by the flag's name, in whichever command has it.
var flagCompletions = map[string]cobra.CompletionFunc{
	"config":        cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
	"control-plane": oneOf(envoy.ControlPlanes),
	"strategy":      oneOf(routing.Strategies),
	"scope":         oneOf(routing.Scopes),
	"by":            oneOf(spend.Dimensions),
	"backend":       namesIn(func(c *config.Config) map[string]config.Backend { return c.Backends }),
	"model":         namesIn(func(c *config.Config) map[string]config.Model { return c.Models }),
	"region":        namesIn(func(c *config.Config) map[string]config.Region { return c.Regions }),
	"tenant":        namesIn(func(c *config.Config) map[string]config.Tenant { return c.Tenants }),
}

// addCompletions goes by the placeholders in each command's help, so that a new command needs no line here.
func addCompletions(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		complete := flagCompletions[flag.Name]
		if complete == nil {
			placeholder, _ := pflag.UnquoteUsage(flag)
			complete = completionOf(placeholder)
		}
		_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // A flag that has its own keeps it.
	})
	if cmd.ValidArgsFunction == nil && !cmd.HasSubCommands() {
		placeholders := strings.Fields(cmd.Use)[1:]
		cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			at := len(args)
			if strings.Contains(cmd.Use, "...") {
				at = min(at, len(placeholders)-1)
			}
			if at >= len(placeholders) {
				return cobra.NoFileCompletions(cmd, args, typed)
			}
			return completionOf(strings.Trim(placeholders[at], "[.]"))(cmd, args, typed)
		}
	}
	for _, sub := range cmd.Commands() {
		addCompletions(sub)
	}
}

func completionOf(placeholder string) cobra.CompletionFunc {
	switch placeholder {
	case "FILE", "DIR", "FOLDER", "TRACE", "CATALOGUE":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	case "BACKEND", "MODEL":
		return flagCompletions[strings.ToLower(placeholder)]
	}
	return cobra.NoFileCompletions
}

func oneOf[T any](choices []T) cobra.CompletionFunc {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = fmt.Sprint(choice)
	}
	return cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)
}

// namesIn offers nothing where there is no readable config.
func namesIn[T any](section func(*config.Config) map[string]T) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		if path := cmd.Flag("config"); path != nil {
			if cfg, err := config.LoadOffline(path.Value.String()); err == nil {
				names = slices.Sorted(maps.Keys(section(cfg)))
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
