package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"tradewind/internal/config"
	"tradewind/internal/llm"
)

func newInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a starter config file",
		Long: "Write a starter config file for the providers whose keys are in the environment,\n" +
			"or for a local Ollama if there are none. The file names the variables and holds\nno key. An existing file is never overwritten.",
		Args: cobra.NoArgs,
	}
	path := configFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		starter := config.NewStarter(os.Getenv)
		if err := createConfigFile(*path, starter.YAML); err != nil {
			return err
		}
		flag := ""
		if cmd.Flags().Changed("config") {
			flag = " -c " + shellWord(*path)
		}
		return printNextSteps(cmd.OutOrStdout(), *path, flag, starter)
	}
	return cmd
}

func createConfigFile(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644) //nolint:gosec // It holds no secret, and a container's user must read it.
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists and was left as it is; edit it, or name another file with -c FILE", path)
	}
	if err != nil {
		return fmt.Errorf("cannot write the config file: %w", err)
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		// Half a file would make the next init refuse.
		return errors.Join(fmt.Errorf("cannot write the config file: %w", err), os.Remove(path))
	}
	return nil
}

func printNextSteps(out io.Writer, path, flag string, starter config.Starter) error {
	found := "with a backend for " + strings.Join(starter.Variables, ", ") + "."
	fetch := ""
	if len(starter.Variables) == 0 {
		found = "for a local Ollama, since no provider's key is in the environment. Edit it to add a provider."
		fetch = "\n  ollama pull " + starter.Model
	}
	printWrapped(out, "", "Wrote "+path+" "+found)
	headers := "-H 'content-type: application/json'"
	if starter.Endpoint.Dialect() == llm.Anthropic {
		headers += " \\\n    -H 'anthropic-version: 2023-06-01'"
	}
	_, err := fmt.Fprintf(out, `
Next:%[1]s
  tradewind check%[2]s
  tradewind run%[2]s
  curl http://127.0.0.1:8080%[3]s \
    %[4]s \
    -d '{"model": %[5]q, "max_tokens": 200,
         "messages": [{"role": "user", "content": "Hello"}]}'
`, fetch, flag, starter.Endpoint.Path(), headers, starter.Model)
	return err
}

var plainShellWord = regexp.MustCompile(`^[\w./-]+$`)

// shellWord quotes text for a command that the user will paste.
func shellWord(text string) string {
	if plainShellWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
