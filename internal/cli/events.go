package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tradewind/internal/admin"
	"tradewind/internal/events"
)

const followInterval = 500 * time.Millisecond

func newEventsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "events", Short: "List what has changed lately", Args: cobra.NoArgs,
		Long: "List the changes that xds has seen since it started: in backends, overrides,\n" +
			"the config, Redis, extprocs, Envoys, prices, budgets, canaries and the plan.\nA ! marks a change for the worse.",
		Example: "  tradewind events --since 10m\n  tradewind events --follow --json",
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing events as they come, until interrupted")
	since := cmd.Flags().String("since", "", "`WHEN` to list from: a length such as 10m, or a UTC date")
	adminCommand(cmd, func(call adminCall) error {
		feed := &eventFeed{call: call, since: *since}
		if *follow {
			return repeat(cmd.Context(), followInterval, func() error { return feed.follow(cmd.Context()) })
		}
		err := feed.printNew(cmd.Context())
		if err == nil && feed.day == "" && !call.asJSON {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "No events.")
		}
		return err
	})
	cmd.Flags().Lookup("json").Usage = "print each event as one line of JSON"
	return cmd
}

// eventFeed prints each event once.
type eventFeed struct {
	call  adminCall
	since string
	// log and last say how far it has come, and day is the date of the last event printed.
	log, day string
	last     uint64
	away     bool
}

// follow outlasts a restart of xds, once that has answered.
func (f *eventFeed) follow(ctx context.Context) error {
	err := f.printNew(ctx)
	if _, refused := errors.AsType[*admin.Refusal](err); refused || f.log == "" || ctx.Err() != nil {
		return err
	}
	if err != nil && !f.away {
		printWrapped(f.call.cmd.ErrOrStderr(), "", "Still trying: "+err.Error())
	}
	f.away = err != nil
	return nil
}

func (f *eventFeed) printNew(ctx context.Context) error {
	var page events.Page
	if err := f.call.Get(ctx, "events", url.Values{"after": {strconv.FormatUint(f.last, 10)}, "since": {f.since}}, &page); err != nil {
		return err
	}
	if f.last > 0 && page.Log != f.log {
		printWrapped(f.call.cmd.ErrOrStderr(), "", "Another xds answers now, with a log of its own.")
		f.last = 0
		return f.printNew(ctx)
	}
	if page.Missed > 0 {
		fmt.Fprintf(f.call.cmd.ErrOrStderr(), "%d events came too fast to be shown.\n", page.Missed)
	}
	f.log, f.last, f.since = page.Log, page.Last, ""
	out := f.call.cmd.OutOrStdout()
	for _, e := range page.Events {
		if !f.call.asJSON {
			f.print(out, e)
		} else if err := json.NewEncoder(out).Encode(e); err != nil {
			return err
		}
	}
	return nil
}

func (f *eventFeed) print(out io.Writer, e events.Event) {
	at, mark := e.Time.Local(), " "
	if day := at.Format(time.DateOnly + " MST"); day != f.day {
		fmt.Fprintln(out, day)
		f.day = day
	}
	if e.Warning {
		mark = "!"
	}
	prefix := fmt.Sprintf("%s %s %-8s ", at.Format(time.TimeOnly), mark, e.Kind)
	for line := range strings.SplitSeq(e.Message, "\n") {
		printWrapped(out, prefix, line)
		prefix = strings.Repeat(" ", len(prefix))
	}
}
