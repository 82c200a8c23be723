package gateway

import (
	"context"

	"tradewind/internal/admin"
	"tradewind/internal/fleet"
)

// addFleet serves the replicas that were ready at the last checkpoint, and keeps the pools to the plan.
func (c *control) addFleet(ctx context.Context) error {
	keeper, err := fleet.Open(ctx, fleet.Options{
		Replica: c.replica, Shared: c.server.Config().Redis != "", Config: c.server.Config, Place: c.server.Place,
		Events: c.events, Metrics: c.metrics,
	})
	if err != nil {
		return err
	}
	if c.replica.Isolated && len(c.server.Config().Deployments) > 0 {
		c.Log.Warn("without redis there is no lease, so run only one xds: each would start replicas of its own")
	}
	c.jobs = append(c.jobs, keeper.Run)
	c.calls = append(c.calls,
		admin.Get("plan", keeper.Report), admin.Post("plan/forget", keeper.Forget),
		admin.Get("endpoints", keeper.Endpoints), admin.Post("endpoints/register", keeper.Register), admin.Post("endpoints/remove", keeper.Remove),
	)
	return nil
}
