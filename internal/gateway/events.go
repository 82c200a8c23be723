package gateway

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"tradewind/internal/admin"
	"tradewind/internal/canary"
	"tradewind/internal/events"
	"tradewind/internal/spend"
	"tradewind/internal/status"
)

// How often each source of events is looked at. The budgets' takes time in the number of tenants.
const (
	statusInterval = 250 * time.Millisecond
	canaryInterval = time.Second
	budgetInterval = 2 * time.Second
)

// chronicle logs each change in the facts that look returns, until ctx ends.
func (c *control) chronicle(ctx context.Context, interval time.Duration, look func() events.Facts) {
	var before events.Facts
	for ticks := time.Tick(interval); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		after := look()
		c.events.AddChanges(before, after)
		before = after
	}
}

func (c *control) chronicleStatus(ctx context.Context) {
	var targets status.TargetChanges
	c.chronicle(ctx, statusInterval, func() events.Facts {
		fleet := c.watcher.Status()
		for _, event := range targets.Since(&fleet, time.Now()) {
			c.events.Add(event)
		}
		return fleet.Facts()
	})
}

func (c *control) chronicleCanaries(ctx context.Context, keeper *canary.Keeper) {
	started := time.Now()
	c.chronicle(ctx, canaryInterval, func() events.Facts {
		report, _ := keeper.Report(ctx, nil) // What it can't read, it says in the report.
		return status.CanaryFacts(report, started)
	})
}

func (c *control) addBudgets(keeper *spend.Keeper) {
	c.calls = append(c.calls,
		admin.Get("budgets", func(context.Context, url.Values) (status.Budgets, error) { return c.watcher.Budgets(keeper), nil }))
	c.jobs = append(c.jobs, func(ctx context.Context) {
		c.chronicle(ctx, budgetInterval, func() events.Facts { return c.watcher.Budgets(keeper).Facts() })
	})
}

func (c *control) readEvents(_ context.Context, asked url.Values) (page events.Page, err error) {
	var query events.Query
	if query.After, err = strconv.ParseUint(cmp.Or(asked.Get("after"), "0"), 10, 64); err != nil {
		return page, admin.Refuse(http.StatusBadRequest, "after is %q; write an event's sequence", asked.Get("after"))
	}
	if query.Limit, err = strconv.Atoi(cmp.Or(asked.Get("limit"), "0")); err != nil || query.Limit < 0 {
		return page, admin.Refuse(http.StatusBadRequest, "limit is %q; write a number of events", asked.Get("limit"))
	}
	if since := asked.Get("since"); since != "" {
		// It takes the forms that the cost call's does.
		span, err := spend.ParseQuery(url.Values{"since": {since}}, time.Now())
		if err != nil {
			return page, admin.Refuse(http.StatusBadRequest, "%v", err)
		}
		query.Since = span.Since
	}
	return c.events.Read(query), nil
}
