package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"tradewind/internal/study"
)

const aboutTraces = `TRACE is a request log, an Azure CSV or a Mooncake JSONL file. Without one, the
requests are synthetic. No backend is called, and no key is needed.`

// studyFlags are those that simulate and tune share.
type studyFlags struct {
	options    study.Options
	configFile *string
	warmUp     time.Duration
	asJSON     bool
}

func newStudyFlags(cmd *cobra.Command) *studyFlags {
	cmd.Args = cobra.MaximumNArgs(1)
	f := &studyFlags{configFile: configFlag(cmd)}
	flags, o := cmd.Flags(), &f.options
	flags.SortFlags = false
	flags.StringVar(&o.BackendsFile, "backends", "", "`FILE` of the backends' speeds, slots, limits and availability")
	flags.StringVar(&o.Model, "model", "", "`NAME` that the requests ask for (default the model with the most targets)")
	flags.StringVar(&o.Tenant, "tenant", "", "`NAME` of the tenant whose boundary and limits apply (default none)")
	flags.IntVar(&o.Replicas, "replicas", 1, "extprocs that share the requests")
	flags.Float64Var(&o.Load, "load", 1, "multiplier of the trace's rate")
	flags.StringArrayVar(&o.Faults, "fault", nil,
		"`FAULT` to add: surge, outage, hang, brown-out or price-change, with any settings as in hang:backend=a,at=5m,for=1m")
	flags.Uint64Var(&o.Seed, "seed", 1, "seed of every random draw")
	flags.DurationVar(&f.warmUp, "warm-up", 0, "start of the trace that is not counted (default a tenth, up to 1m)")
	flags.Float64Var(&o.Synthetic.PerSecond, "rps", 10, "synthetic requests a second")
	flags.DurationVar(&o.Synthetic.Length, "length", 10*time.Minute, "length of the synthetic trace")
	flags.IntVar(&o.Synthetic.Prompt, "prompt-tokens", 1000, "mean length of a synthetic prompt")
	flags.IntVar(&o.Synthetic.Output, "output-tokens", 200, "mean length of a synthetic answer")
	flags.BoolVar(&f.asJSON, "json", false, "print the result as JSON")
	return f
}

func (f *studyFlags) study(cmd *cobra.Command, args []string) (*study.Study, error) {
	options := f.options
	options.ConfigFile = *f.configFile
	if cmd.Flags().Changed("warm-up") {
		options.WarmUp = &f.warmUp
	}
	if len(args) > 0 {
		options.TraceFile = args[0]
		for _, name := range []string{"rps", "length", "prompt-tokens", "output-tokens"} {
			if cmd.Flags().Changed(name) {
				return nil, fmt.Errorf("--%s shapes a synthetic trace, and %s was given; use --load to change its rate", name, args[0])
			}
		}
	}
	// A long trace takes a while to read, and an interrupt must not wait for that.
	var s *study.Study
	read := make(chan error, 1)
	go func() {
		var err error
		s, err = study.New(options)
		read <- err
	}()
	select {
	case err := <-read:
		return s, err
	case <-cmd.Context().Done():
		return nil, context.Cause(cmd.Context())
	}
}

type studyReport interface {
	WriteText(io.Writer) error
	JSON() any
}

func (f *studyFlags) print(cmd *cobra.Command, report studyReport) error {
	if f.asJSON {
		return printJSON(cmd.OutOrStdout(), report.JSON())
	}
	return report.WriteText(cmd.OutOrStdout())
}

// progressBar draws only on a terminal, and finish wipes it. A bar that can't be drawn is no reason to fail.
func progressBar(out io.Writer) (progress study.Progress, finish func()) {
	if file, isFile := out.(*os.File); !isFile || !term.IsTerminal(int(file.Fd())) {
		return func(float64) {}, func() {}
	}
	const steps = 1000
	bar := progressbar.NewOptions(steps, progressbar.OptionSetWriter(out), progressbar.OptionSetDescription("Simulating"),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	return func(done float64) { _ = bar.Set(int(done * steps)) }, func() { _ = bar.Finish() }
}
