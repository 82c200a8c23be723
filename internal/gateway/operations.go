package gateway

import (
	"context"
	"net/url"

	"tradewind/internal/admin"
	"tradewind/internal/inquiry"
	"tradewind/internal/overrides"
	"tradewind/internal/routing"
	"tradewind/internal/status"
	"tradewind/xds"
)

// addOperations adds the overrides, and the calls that say how things stand and why.
func (c *control) addOperations(ctx context.Context) error {
	keeper, err := overrides.Open(ctx, overrides.Options{
		Replica: c.replica, Metrics: c.metrics,
		Record: func() *routing.Record { return xds.BuildRecord(c.server.Config(), c.Region) },
		Amend: func(ctx context.Context, amend func(*routing.Record)) error {
			return c.server.Amend(ctx, "overrides", amend)
		},
	})
	if err != nil {
		return err
	}
	watcher := status.NewWatcher(status.Options{
		Replica: c.replica, HasRedis: c.server.Config().Redis != "", Region: c.Region, Server: c.server, Overrides: keeper,
		Inquiries: &c.inquiries,
	})
	c.watcher, c.jobs = watcher, append(c.jobs, keeper.Run, watcher.Run, c.chronicleStatus)
	c.calls = append(c.calls,
		admin.Get("status", func(context.Context, url.Values) (status.Status, error) { return watcher.Status(), nil }),
		admin.Get("events", c.readEvents),
		admin.Get("explain", func(ctx context.Context, asked url.Values) (inquiry.Explained, error) {
			return c.inquiries.Explain(ctx, asked, c.Region)
		}),
		admin.Get("why", func(ctx context.Context, asked url.Values) (inquiry.Story, error) {
			return c.inquiries.Why(ctx, asked, watcher.Reporting())
		}),
		admin.Post("disable", keeper.Disable), admin.Post("drain", keeper.Drain),
		admin.Post("enable", keeper.Enable), admin.Post("weight", keeper.Weigh),
	)
	return nil
}
