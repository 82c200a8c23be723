// Package gateway puts the parts together into the processes that users start.
package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"tradewind/extproc"
	"tradewind/internal/admin"
	"tradewind/internal/collector"
	"tradewind/internal/config"
	"tradewind/internal/routing"
	"tradewind/internal/store"
	"tradewind/internal/trust"
	"tradewind/xds"
)

// AdminTokenVariable holds the admin token of an extproc, which reads no config file.
const AdminTokenVariable = "TRADEWIND_ADMIN_TOKEN"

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
	control, err := newControl(o, nil)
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
}

func newControl(o XDSOptions, extprocs []string) (_ *control, err error) {
	cfg, err := config.Load(o.ConfigFile)
	if err != nil {
		return nil, err
	}
	if _, known := cfg.Regions[o.Region]; o.Region == "" {
		o.Region = cfg.Gateway.Region
	} else if !known {
		return nil, fmt.Errorf("--region: %q is not in %s", o.Region, o.ConfigFile)
	}
	c := &control{XDSOptions: o, metrics: admin.NewRegistry()}
	defer func() {
		if err != nil {
			c.close()
		}
	}()
	if c.server, err = xds.NewServer(cfg, xds.Options{Credentials: o.Credentials, Extproc: extprocs, Log: o.Log, Metrics: c.metrics}); err != nil {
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
	return c, nil
}

func (c *control) start(ctx context.Context, group *errgroup.Group, healthy func() bool) {
	group.Go(func() error { return c.server.Serve(ctx, c.listener) })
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
			Config: c.server.Config, Store: c.store, Region: c.Region, Holder: replicaName(), Log: c.Log, Metrics: c.metrics,
		})
		return nil
	})
	group.Go(func() error {
		return ServeHTTP(ctx, c.admin, admin.Handler(admin.Options{
			Token:   func() string { return string(c.server.Config().Admin.Token) },
			Healthy: healthy, Metrics: c.metrics, Status: func() any { return c.server.Status() },
		}))
	})
}

func (c *control) close() {
	for _, part := range []interface{ Close() error }{c.store, c.listener, c.admin} {
		if part != nil {
			_ = part.Close() // The servers have closed their listeners already, unless they never started.
		}
	}
}

// ExtprocOptions configure `tradewind extproc`.
type ExtprocOptions struct {
	Listen, XDS, Redis, Region string
	// Admin is empty for no admin endpoint.
	Admin       string
	Credentials trust.Credentials
	Log         *slog.Logger
}

// RunExtproc serves picks until ctx ends.
func RunExtproc(ctx context.Context, o ExtprocOptions) error {
	shared, err := openStore(o.Redis)
	if err != nil {
		return fmt.Errorf("--redis: %w", err)
	}
	defer shared.Close()
	listener, err := o.Credentials.Listen("extproc", o.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	metrics := admin.NewRegistry()
	service := extproc.New(extproc.Options{
		Name: replicaName(), Region: o.Region, XDS: o.XDS, Credentials: o.Credentials, Store: shared, Log: o.Log, Metrics: metrics,
	})

	group, ctx := errgroup.WithContext(ctx)
	if o.Admin != "" {
		token := os.Getenv(AdminTokenVariable)
		if token == "" && !trust.IsLoopback(o.Admin) {
			return fmt.Errorf("--admin can't be %s, beyond loopback, without a token: set %s", o.Admin, AdminTokenVariable)
		}
		adminListener, err := net.Listen("tcp", o.Admin)
		if err != nil {
			return fmt.Errorf("--admin: %w", err)
		}
		handler := admin.Handler(admin.Options{Token: func() string { return token }, Healthy: service.Healthy, Metrics: metrics})
		group.Go(func() error { return ServeHTTP(ctx, adminListener, handler) })
	}
	o.Log.Info("extproc is serving", "address", listener.Addr().String())
	group.Go(func() error { return service.Serve(ctx, listener) })
	return group.Wait()
}

func openStore(redisURL string) (store.Store, error) {
	if redisURL == "" {
		return store.NewMemory(), nil
	}
	return store.Open(redisURL)
}

// replicaName is new at each start, so that a restarted process is never taken for its former self.
func replicaName() string {
	host, _ := os.Hostname()
	return host + "-" + rand.Text()[:8]
}

// ServeHTTP serves handler until ctx ends.
func ServeHTTP(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
