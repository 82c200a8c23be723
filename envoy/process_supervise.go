package envoy

import (
	"context"
	"fmt"
	"log/slog"
	"time"
)

type restartPolicy struct {
	goodStart       time.Duration // A run this long got past its config and bound its ports.
	stableRun       time.Duration // A run this long resets the back-off.
	firstDelay      time.Duration
	maxDelay        time.Duration
	maxFailedStarts int // In a row.
}

var defaultRestartPolicy = restartPolicy{
	goodStart:       5 * time.Second,
	stableRun:       time.Minute,
	firstDelay:      100 * time.Millisecond,
	maxDelay:        5 * time.Second,
	maxFailedStarts: 6,
}

// Supervise runs Envoy until ctx ends, then stops it and returns nil. If Envoy dies after a good
// start, it is restarted with back-off. One that dies at once (a bad config, a port that is taken)
// is an error that quotes its last log lines, and so is a series of restarts that all die at once.
func Supervise(ctx context.Context, o ProcessOptions, log *slog.Logger) error {
	warnOfLowDescriptorLimit(log)
	return defaultRestartPolicy.supervise(ctx, o, log)
}

func (r restartPolicy) supervise(ctx context.Context, o ProcessOptions, log *slog.Logger) error {
	delay, failedStarts := r.firstDelay, 0
	for run := 1; ctx.Err() == nil; run++ {
		began := time.Now()
		p, err := Start(o)
		if err != nil {
			return err
		}
		log.Debug("Envoy started", "pid", p.PID())
		select {
		case <-ctx.Done():
		case <-p.Done():
		}
		if ctx.Err() != nil {
			p.Stop()
			break
		}

		uptime := time.Since(began)
		if uptime >= r.goodStart {
			failedStarts = 0
		} else {
			failedStarts++
			if run == 1 && !p.wasKilled() || failedStarts >= r.maxFailedStarts {
				return fmt.Errorf("could not start Envoy: %w", p.Err())
			}
		}
		if uptime >= r.stableRun {
			delay = r.firstDelay
		}
		log.Error("Envoy died and will be restarted", "uptime", uptime.Round(time.Millisecond), "delay", delay, "error", p.Err())
		select {
		case <-ctx.Done():
		case <-time.After(delay):
		}
		delay = min(2*delay, r.maxDelay)
	}
	return nil
}
