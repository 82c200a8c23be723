package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tradewind/internal/overrides"
	"tradewind/internal/routing"
	"tradewind/internal/status"
)

const (
	drainPollInterval = 250 * time.Millisecond
	// quietPeriod is how long nothing must be in flight, since a report takes time to show a last request.
	quietPeriod = time.Second
	// blindPeriod outlasts a restart of xds, Redis or the extprocs.
	blindPeriod = 15 * time.Second
)

var errDrainEnded = errors.New("the drain was ended by tradewind enable")

// drainProgress is one look at a drain.
type drainProgress struct {
	moved    float64
	inFlight int
	// held says what keeps the drain from going on, or from being known to be over.
	held string
}

func (p drainProgress) String() string {
	line := fmt.Sprintf("%3d%% moved, %d in flight", int(p.moved*100), p.inFlight)
	if p.held != "" {
		line += "; " + p.held
	}
	return line
}

// differsFrom leaves out the changes that would print a line at every look.
func (p drainProgress) differsFrom(shown drainProgress) bool {
	return int(p.moved*20) != int(shown.moved*20) || p.held != shown.held || p.moved >= 1 && p.inFlight != shown.inFlight
}

func awaitDrain(call adminCall, backend string) error {
	ctx, out := call.cmd.Context(), call.cmd.OutOrStdout()
	if call.asJSON {
		out = call.cmd.ErrOrStderr()
	}
	shown, lastSeen, lastBusy := drainProgress{moved: -1}, time.Now(), time.Now()
	for ticks := time.Tick(drainPollInterval); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return errors.New("stopped waiting; the drain goes on")
		}
		var fleet status.Status
		if err := call.Get(ctx, "status", nil, &fleet); err != nil {
			fleet.Blind = err.Error()
		} else if _, draining := fleet.Override(overrides.Drain, backend); !draining {
			return errDrainEnded
		}

		progress := progressOf(&fleet, backend)
		switch {
		case fleet.Blind == "":
			lastSeen = time.Now()
		case fleet.Blind == status.NoRedis || time.Since(lastSeen) > blindPeriod:
			return fmt.Errorf("the drain is in force, but can't be followed: %s", fleet.Blind)
		default:
			progress = drainProgress{max(shown.moved, 0), shown.inFlight, "can't follow it: " + fleet.Blind}
		}
		if progress.differsFrom(shown) {
			printWrapped(out, "", progress.String())
			shown = progress
		}
		if progress != (drainProgress{moved: 1}) {
			lastBusy = time.Now()
		} else if time.Since(lastBusy) > quietPeriod {
			_, err := fmt.Fprintf(out, "%s is drained, and nothing is in flight\n", backend)
			return err
		}
	}
}

func progressOf(fleet *status.Status, backend string) drainProgress {
	progress, used := drainProgress{moved: 1}, false
	for _, target := range fleet.Targets {
		if target.Backend != backend {
			continue
		}
		progress.moved, progress.inFlight, used = min(progress.moved, target.Moved), progress.inFlight+target.InFlight, true
		if target.Condition == routing.Draining && target.Reason != "" && progress.held == "" {
			progress.held = fmt.Sprintf("paused on %s: %s%s", target.Model, target.Reason, troubledReceivers(fleet, target))
		}
	}
	if !used || progress.moved < 1 {
		return progress
	}
	if o, _ := fleet.Override(overrides.Drain, backend); o.Drain == nil || o.Drain.Moved < 1 {
		progress.held = "waiting for xds to save that"
	} else if i := slices.IndexFunc(fleet.Extprocs, func(e status.Extproc) bool { return e.Silent }); i >= 0 {
		progress.held = "waiting to hear from the extproc " + fleet.Extprocs[i].Name
	}
	return progress
}

func troubledReceivers(fleet *status.Status, source status.Target) string {
	var troubles []string
	for _, target := range fleet.Targets {
		switch {
		case target.Model != source.Model || target.Backend == source.Backend:
		case target.Condition != routing.Healthy:
			troubles = append(troubles, fmt.Sprintf("%s is %s", target.Backend, target.Condition))
		case target.Limit > 0 && target.InFlight >= target.Limit || target.Queue != nil && target.Queue.Waiting > 0:
			troubles = append(troubles, target.Backend+" is full")
		}
	}
	if troubles == nil {
		return ""
	}
	return " (" + strings.Join(troubles, ", ") + ")"
}
