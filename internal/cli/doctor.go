package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"tradewind/internal/collector"
	"tradewind/internal/config"
)

type doctorReport struct {
	// PaidRequestsLeftOut is how many --yes would have made.
	PaidRequestsLeftOut int                `json:"paid_requests_left_out"`
	Backends            collector.Checkups `json:"backends"`
}

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [BACKEND...]",
		Short: "Call each backend, and say what is wrong and how to fix it",
		Long: `Check each backend's DNS, proxy, TLS, key and model names, and exit with 1 if
any check fails. These cost nothing.

Whether a model answers, and counts the tokens of a stream, takes one paid
request of a few tokens for each. That needs a yes at the terminal, or --yes.`,
	}
	path := configFlag(cmd)
	yes := cmd.Flags().BoolP("yes", "y", false, "make the paid requests without asking")
	asJSON := cmd.Flags().Bool("json", false, "print the findings as JSON")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		cfg, err := loadWithBackends(*path, names)
		if err != nil {
			return err
		}
		ctx := cmd.Context()
		report := doctorReport{Backends: collector.Examine(ctx, cfg, names)}
		count := report.Backends.PaidRequests()
		if count > 0 && (*yes || atTerminal(cmd) && agreesToSpend(ctx, cmd.InOrStdin(), cmd.ErrOrStderr(), count)) {
			report.Backends.Spend(ctx)
		} else {
			report.PaidRequestsLeftOut = count
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if *asJSON {
			err = printJSON(cmd.OutOrStdout(), report)
		} else {
			_, err = io.WriteString(cmd.OutOrStdout(), report.text())
		}
		if failed := report.count(collector.Failed); err == nil && failed > 0 {
			err = fmt.Errorf("%d of %s failed a check", failed, english.Plural(len(report.Backends), "backend", ""))
		}
		return err
	}
	return cmd
}

func loadWithBackends(path string, names []string) (*config.Config, error) {
	cfg, err := config.Load(path)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if _, known := cfg.Backends[name]; !known {
			return nil, fmt.Errorf("%s has no backend %q; it has %s", path, name, strings.Join(slices.Sorted(maps.Keys(cfg.Backends)), ", "))
		}
	}
	return cfg, nil
}

// atTerminal is true only if someone can both read a question and answer it.
func atTerminal(cmd *cobra.Command) bool {
	isTerminal := func(stream any) bool {
		file, isFile := stream.(*os.File)
		return isFile && term.IsTerminal(int(file.Fd()))
	}
	return isTerminal(cmd.InOrStdin()) && isTerminal(cmd.ErrOrStderr())
}

func agreesToSpend(ctx context.Context, in io.Reader, out io.Writer, requests int) bool {
	fmt.Fprintf(out, "Try each model? That takes %s of a few tokens. [y/N] ", english.Plural(requests, "paid request", ""))
	answers := make(chan string, 1)
	// Ctrl-C does not end a read.
	go func() {
		var answer string
		_, _ = fmt.Fscanln(in, &answer)
		answers <- strings.ToLower(answer)
	}()
	defer fmt.Fprintln(out)
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}
