package gateway

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"tradewind/internal/admin"
	"tradewind/internal/collector"
	"tradewind/internal/config"
	"tradewind/internal/events"
	"tradewind/internal/inquiry"
	"tradewind/internal/replicated"
	"tradewind/internal/routing"
	"tradewind/internal/status"
	"tradewind/internal/store"
	"tradewind/internal/trust"
	"tradewind/xds"
)

// XDSOptions configure `tradewind xds`.
type XDSOptions struct {
	ConfigFile, Listen string
	// Region is where this replica probes from; empty is the config's gateway region.
	Region      string
	Credentials trust.Credentials
	Log         *slog.Logger
}

// RunXDS serves the config until ctx ends.
func RunXDS(ctx context.Context, o XDSOptions) error {
	control, err := newControl(ctx, o, nil)
	if err != nil {
		return err
	}
	defer control.close()
	o.Log.Info("xds is serving", "address", control.listener.Addr().String(), "admin", control.admin.Addr().String())
	group, ctx := errgroup.WithContext(ctx)
	control.start(ctx, group, func() bool { return true })
	return group.Wait()
}

// control is the part that reads the config: the xds server, the collector and the admin endpoint.
type control struct {
	XDSOptions
	server          *xds.Server
	store           store.Store
	metrics         *prometheus.Registry
	listener, admin net.Listener
	replica         replicated.Replica
	watcher         *status.Watcher
	events          *events.Log
	inquiries       inquiry.Hub
	// calls are the admin API, and jobs run until the context that they are given ends.
	calls []admin.Call
	jobs  []func(context.Context)
	// lastWords run after every job has ended, while the store is still open.
	lastWords   []func()
	chargeProbe collector.Charger
}

// newControl takes the addresses of the extprocs if they are in this process, and otherwise nil.
func newControl(ctx context.Context, o XDSOptions, extprocs []string) (_ *control, err error) {
	cfg, err := config.Load(o.ConfigFile)
	if err != nil {
		return nil, err
	}
	if _, known := cfg.Regions[o.Region]; o.Region == "" {
		o.Region = cfg.Gateway.Region
	} else if !known {
		return nil, fmt.Errorf("--region: %q is not in %s", o.Region, o.ConfigFile)
	}
	c := &control{XDSOptions: o, metrics: admin.NewRegistry(), events: events.NewLog()}
	defer func() {
		if err != nil {
			c.close()
		}
	}()
	if c.server, err = xds.NewServer(cfg, xds.Options{
		Credentials: o.Credentials, Extproc: extprocs, Log: o.Log, Metrics: c.metrics, Services: []func(*grpc.Server){c.inquiries.Register},
	}); err != nil {
		return nil, err
	}
	if c.store, err = openStore(string(cfg.Redis)); err != nil {
		return nil, err
	}
	if c.listener, err = o.Credentials.Listen("xds", o.Listen); err != nil {
		return nil, err
	}
	if c.admin, err = net.Listen("tcp", cfg.Admin.Listen.String()); err != nil {
		return nil, fmt.Errorf("admin.listen: %w", err)
	}
	c.replica = replicated.Replica{
		Name: replicaName(), Fleet: func() string { return c.server.Config().Fleet }, StateDir: cfg.StateDir,
		Store: c.store, Isolated: cfg.Redis == "" && extprocs == nil, Log: o.Log,
	}
	for _, add := range features {
		if err := add(c, ctx); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// features add their calls and jobs, and restore their state, before anything is served.
var features = []func(*control, context.Context) error{
	(*control).addOperations,
	(*control).addPrices,
	(*control).addSpend,
	(*control).addCanaries,
	(*control).addFleet,
}

func (c *control) start(ctx context.Context, group *errgroup.Group, healthy func() bool) {
	group.Go(func() error { return c.server.Serve(ctx, c.listener) })
	for _, job := range c.jobs {
		group.Go(func() error {
			job(ctx)
			return nil
		})
	}
	group.Go(func() error {
		c.server.Follow(ctx, c.ConfigFile)
		return nil
	})
	group.Go(func() error {
		c.server.Discover(ctx, func() routing.Readings {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			return collector.Read(ctx, c.store, c.server.Config().Fleet, c.Region)
		})
		return nil
	})
	group.Go(func() error {
		collector.Run(ctx, collector.Options{
			Config: c.server.Config, Store: c.store, Region: c.Region, Holder: c.replica.Name, Log: c.Log, Metrics: c.metrics,
			Charge: c.chargeProbe,
		})
		return nil
	})
	group.Go(func() error {
		return ServeHTTP(ctx, c.admin, admin.Handler(admin.Options{
			Token:   func() string { return string(c.server.Config().Admin.Token) },
			Healthy: healthy, Metrics: c.metrics, Calls: c.calls,
		}))
	})
}

func (c *control) close() {
	for _, say := range c.lastWords {
		say()
	}
	for _, part := range []interface{ Close() error }{c.store, c.listener, c.admin} {
		if part != nil {
			_ = part.Close() // The servers have closed their listeners already, unless they never started.
		}
	}
}
