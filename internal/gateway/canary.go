package gateway

import (
	"context"
	"time"

	"tradewind/internal/admin"
	"tradewind/internal/canary"
	"tradewind/internal/routing"
)

// addCanaries comes after addOperations, whose watcher it asks whether the extprocs can be seen.
func (c *control) addCanaries(ctx context.Context) error {
	keeper, err := canary.Open(ctx, canary.Options{
		Replica: c.replica, Config: c.server.Config, Clock: time.Now,
		Blind: c.watcher.Blind,
		Amend: func(ctx context.Context, amend func(*routing.Record)) error {
			return c.server.Amend(ctx, "canaries", amend)
		},
	})
	if err != nil {
		return err
	}
	c.jobs = append(c.jobs, keeper.Run, func(ctx context.Context) { c.chronicleCanaries(ctx, keeper) })
	c.calls = append(c.calls,
		admin.Get("canary", keeper.Report), admin.Post("canary/start", keeper.Start), admin.Post("canary/abort", keeper.Abort))
	return nil
}
