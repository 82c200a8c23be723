package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"tradewind/internal/fleet"
	"tradewind/internal/status"
)

const (
	watchInterval = time.Second
	clearScreen   = "\x1b[H\x1b[2J"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status [MODEL]", Short: "Show how every backend and every part stands", Args: cobra.MaximumNArgs(1),
		Example: "  tradewind status\n  tradewind status gpt-oss-120b --watch",
	}
	watch := cmd.Flags().BoolP("watch", "w", false, "show it again every second, until interrupted")
	return adminCommand(cmd, func(call adminCall) error {
		if !*watch {
			return showStatus(call, cmd.OutOrStdout())
		}
		answered := false
		return repeat(cmd.Context(), watchInterval, func() error {
			var frame bytes.Buffer
			// Once xds has answered, it may be restarting, which is just when someone watches.
			if err := showStatus(call, &frame); err != nil && (!answered || cmd.Context().Err() != nil) {
				return err
			} else if err != nil && call.asJSON {
				printWrapped(cmd.ErrOrStderr(), "", err.Error())
			} else if err != nil {
				printWrapped(&frame, "", err.Error())
			}
			answered = true
			return showFrame(cmd.OutOrStdout(), frame.String(), call.asJSON)
		})
	})
}

func showStatus(call adminCall, out io.Writer) error {
	var seen status.Status
	if err := call.Get(call.cmd.Context(), "status", nil, &seen); err != nil {
		return err
	}
	strays := strayOverrides(&seen)
	var only []status.Target
	if len(call.args) > 0 {
		if only = targetsOf(&seen, call.args[0]); only == nil {
			return fmt.Errorf("the config has no model %q; tradewind status shows them all", call.args[0])
		}
		seen.Targets = only
	}
	if call.asJSON {
		return printJSON(out, seen)
	}
	var plan fleet.Report
	if err := call.Get(call.cmd.Context(), "plan", nil, &plan); err != nil {
		return err
	}
	printTargets(out, &seen)
	printDeployments(out, &plan, only)
	printParts(out, &seen, strays)
	return nil
}

func targetsOf(seen *status.Status, model string) (targets []status.Target) {
	for _, t := range seen.Targets {
		if t.Model == model {
			targets = append(targets, t)
		}
	}
	return targets
}

// showFrame replaces the screen of a terminal, and adds to anything else.
func showFrame(out io.Writer, frame string, asJSON bool) (err error) {
	if !asJSON {
		frame = time.Now().Format(time.DateTime) + "\n\n" + frame + "\n"
	}
	if file, isFile := out.(*os.File); isFile && !asJSON {
		if _, height, err := term.GetSize(int(file.Fd())); err == nil {
			frame = clearScreen + fitHeight(frame, height)
		}
	}
	_, err = io.WriteString(out, frame)
	return err
}

func fitHeight(frame string, height int) string {
	lines := strings.SplitAfter(strings.TrimRight(frame, "\n"), "\n")
	if shown := height - 2; shown > 0 && len(lines) > shown+1 {
		lines = append(lines[:shown], fmt.Sprintf("… and %d more lines; name a model to watch it alone", len(lines)-shown))
	}
	return strings.Join(lines, "") + "\n"
}
