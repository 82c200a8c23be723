// Package demo runs the gateway over three mock clouds and some mock GPU pools.
package demo

import (
	"context"
	"io"
	"log/slog"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"tradewind/internal/admin"
	"tradewind/internal/config"
	"tradewind/internal/gateway"
)

// Options configure `tradewind demo`.
type Options struct {
	EnvoyBinary string
	// Listen and Admin are empty for the usual ports, or free ones if those are taken.
	Listen, Admin string
	// Duration is zero to run until ctx ends.
	Duration    time.Duration
	Out, Errors io.Writer
}

// Run serves until ctx ends or the time is up.
func Run(ctx context.Context, o Options) error {
	folder, err := os.MkdirTemp("", "tradewind-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	// The mocks outlive ctx, so that the gateway's last requests can finish.
	mocksCtx, stopMocks := context.WithCancel(context.WithoutCancel(ctx))
	defer stopMocks()
	w, err := startWorld(mocksCtx, folder)
	if err != nil {
		return err
	}
	if err := w.writeConfig(o.Listen, o.Admin); err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return gateway.Run(ctx, gateway.Options{
			ConfigFile: w.configFile(), EnvoyBinary: o.EnvoyBinary, Concurrency: 2, EnvoyLog: o.Errors,
			// The dashboard's events tell the rest.
			Log:   slog.New(slog.NewTextHandler(o.Errors, &slog.HandlerOptions{Level: slog.LevelError})),
			Calls: []admin.Call{admin.Get(admin.DemoCall, w.listSwitches), admin.Post(admin.DemoCall, w.flip)},
			Ready: func(cfg *config.Config) {
				group.Go(func() error {
					defer stop()
					return tour{out: o.Out, config: cfg, world: w}.run(ctx, o.Duration)
				})
			},
		})
	})
	return group.Wait()
}
