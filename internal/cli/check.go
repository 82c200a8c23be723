package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"tradewind/internal/config"
)

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Report every mistake in the config file",
		Long: "Report every mistake in the config file, as file:line:column, and exit with 1\n" +
			"if there is any. The environment variables and files that it names are read;\nno backend is called.",
		Args: configNamedByFlag,
	}
	path := configFlag(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print the result as JSON")
	schema := cmd.Flags().Bool("schema", false, "print the file format as JSON Schema, for editors")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case *schema:
			return printConfigSchema(cmd.OutOrStdout())
		case *asJSON:
			return checkAsJSON(cmd.OutOrStdout(), *path)
		default:
			return checkAsText(cmd.OutOrStdout(), *path)
		}
	}
	return cmd
}

func configNamedByFlag(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("name the file with -c, as in: tradewind %s -c %s", cmd.Name(), shellWord(args[0]))
	}
	return nil
}

func printConfigSchema(out io.Writer) error {
	schema, err := config.Schema()
	if err != nil {
		return err
	}
	_, err = out.Write(schema)
	return err
}

func checkAsText(out io.Writer, path string) error {
	cfg, err := config.Load(path)
	if err != nil {
		return err
	}
	servers := english.Plural(len(cfg.Backends), "backend", "")
	if len(cfg.Pools) > 0 {
		servers += ", " + english.Plural(len(cfg.Pools), "pool", "") + ", " + english.Plural(len(cfg.Deployments), "deployment", "")
	}
	_, err = fmt.Fprintf(out, "%s is valid: %s, %s, %s; gateway on %s\n", path,
		servers, english.Plural(len(cfg.Models), "model", ""),
		english.Plural(len(cfg.Tenants), "tenant", ""), cfg.Gateway.Listen)
	return err
}

type checkReport struct {
	Valid    bool             `json:"valid"`
	Problems []config.Problem `json:"problems"`
	Summary  *checkSummary    `json:"summary,omitempty"`
}

type checkSummary struct {
	Listen      string `json:"listen"`
	Backends    int    `json:"backends"`
	Pools       int    `json:"pools"`
	Deployments int    `json:"deployments"`
	Models      int    `json:"models"`
	Tenants     int    `json:"tenants"`
}

func checkAsJSON(out io.Writer, path string) error {
	report := checkReport{Problems: []config.Problem{}}
	cfg, err := config.Load(path)
	if problems, ok := errors.AsType[*config.Problems](err); ok {
		report.Problems = problems.List
		err = fmt.Errorf("%s has %s", path, english.Plural(len(problems.List), "mistake", ""))
	} else if err == nil {
		report.Valid = true
		report.Summary = &checkSummary{cfg.Gateway.Listen.String(), len(cfg.Backends), len(cfg.Pools), len(cfg.Deployments), len(cfg.Models), len(cfg.Tenants)}
	}
	return errors.Join(printJSON(out, report), err)
}

func printJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
