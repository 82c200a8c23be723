package gateway

import (
	"context"
	"net/http"
	"net/url"
	"path/filepath"
	"sync/atomic"
	"time"

	"tradewind/internal/admin"
	"tradewind/internal/prices"
	"tradewind/internal/routing"
	"tradewind/internal/spend"
	"tradewind/xds"
)

const isolatedSpend = "Without redis, extprocs can't report their spend: each applies the budgets alone, and forgets them when it stops."

// addPrices follows prices.url.
func (c *control) addPrices(ctx context.Context) error {
	feed, err := prices.OpenFeed(prices.FeedOptions{Config: c.server.Config, Log: c.Log, Metrics: c.metrics})
	if err != nil {
		return err
	}
	amend := func(record *routing.Record) {
		if list := feed.List(); list != nil {
			prices.Apply(record, c.server.Config(), list)
		}
	}
	c.jobs = append(c.jobs, func(ctx context.Context) { feed.Run(ctx, func() { c.amendAgain(ctx, "prices", amend) }) })
	return c.server.Amend(ctx, "prices", amend)
}

func (c *control) amendAgain(ctx context.Context, name string, amend func(*routing.Record)) {
	if err := c.server.Amend(ctx, name, amend); err != nil {
		c.Log.Error("the routing records could not be updated", "with", name, "error", err)
	}
}

// addSpend keeps the fleet's spend, states it in each routing record, and reports it.
func (c *control) addSpend(ctx context.Context) error {
	keeper, err := spend.OpenKeeper(ctx, spend.KeeperOptions{
		Name: c.replica.Name, Fleet: c.replica.Fleet, Folder: filepath.Join(c.replica.StateDir, "spend-"+c.replica.Fleet()),
		Store: c.store, Clock: time.Now, Log: c.Log,
	})
	if err != nil {
		return err
	}
	// An extproc in this process trades for the last time as the jobs end.
	c.lastWords = append(c.lastWords, func() { keeper.Close(context.WithoutCancel(ctx)) })

	amend := func(record *routing.Record) { record.Statement = keeper.Statement(record) }
	c.jobs = append(c.jobs, keeper.Run, func(ctx context.Context) {
		for {
			select {
			case <-keeper.Restated():
				c.amendAgain(ctx, "spend", amend)
			case <-ctx.Done():
				return
			}
		}
	})
	c.calls = append(c.calls, admin.Get("cost", func(ctx context.Context, asked url.Values) (report spend.Report, err error) {
		query, err := spend.ParseQuery(asked, time.Now())
		if err != nil {
			return report, admin.Refuse(http.StatusBadRequest, "%v", err)
		}
		if report, err = keeper.Cost(ctx, query); err != nil {
			return report, admin.Refuse(http.StatusBadRequest, "%v", err)
		} else if c.replica.Isolated {
			report.Warning = isolatedSpend
		}
		return report, nil
	}))

	c.addBudgets(keeper)

	record := xds.BuildRecord(c.server.Config(), c.Region)
	if c.replica.Isolated && record.AnyBudget() {
		c.Log.Warn(isolatedSpend)
	}
	c.meterProbes(keeper, record)
	return c.server.Amend(ctx, "spend", amend)
}

// meterProbes prices paid probes by the latest record of this replica's region, starting with first.
func (c *control) meterProbes(keeper *spend.Keeper, first *routing.Record) {
	var latest atomic.Pointer[routing.Record]
	latest.Store(first)
	c.jobs = append(c.jobs, func(ctx context.Context) {
		// It ends only with ctx.
		_ = c.server.FollowRecords(ctx, c.Region, func(record *routing.Record) error {
			latest.Store(record)
			return nil
		})
	})
	c.chargeProbe = func(targetID string, bill spend.Bill, ending *spend.Ending) {
		if target := latest.Load().Targets()[targetID]; target != nil {
			bill.Line, bill.Price = spend.LineOf(spend.ProbesTenant, target), target.PriceAt(time.Now())
			keeper.Charge(&bill, ending)
		}
	}
}
