package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"tradewind/envoy"
	"tradewind/extproc"
	"tradewind/internal/admin"
	"tradewind/internal/config"
	"tradewind/internal/wire"
)

// Options configure `tradewind run`.
type Options struct {
	ConfigFile  string
	EnvoyBinary string
	// Concurrency is the number of Envoy's worker threads; 0 is one for each core.
	Concurrency int
	// MaxHeap is the size of Envoy's heap, in bytes; 0 is the default.
	MaxHeap uint64
	// RequestLog is empty for no request log.
	RequestLog string
	Log        *slog.Logger
	EnvoyLog   io.Writer
	// Calls are added to the admin API.
	Calls []admin.Call
	// Ready is called once requests can be served.
	Ready func(*config.Config)
}

// Run serves with xds, an extproc and Envoy until ctx ends, and then lets running requests finish.
func Run(ctx context.Context, o Options) error {
	// Only this user can enter the folder, which keeps the keys that pass through its sockets from other users.
	folder, err := os.MkdirTemp("", "tradewind-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	socket := func(name string) string { return "unix:" + filepath.Join(folder, name+".sock") }

	control, err := newControl(ctx, XDSOptions{ConfigFile: o.ConfigFile, Listen: socket("xds"), Log: o.Log}, []string{socket("extproc")})
	if err != nil {
		return err
	}
	defer control.close()
	control.calls = append(control.calls, o.Calls...)
	listener, err := control.Credentials.Listen("extproc", socket("extproc"))
	if err != nil {
		return err
	}
	defer listener.Close()
	bootstrap, err := envoy.Bootstrap{XDS: socket("xds"), Admin: socket("envoy"), MaxHeap: cmp.Or(o.MaxHeap, envoy.DefaultMaxHeap)}.Whole()
	if err != nil {
		return err
	}
	process := envoy.ProcessOptions{
		Binary: o.EnvoyBinary, BootstrapFile: filepath.Join(folder, "envoy.yaml"), Concurrency: o.Concurrency,
		// Envoy warns of each closed gRPC stream and of its own newer extensions. What matters is reported by xds.
		LogLevel: "error", Output: o.EnvoyLog,
	}
	if err := os.WriteFile(process.BootstrapFile, []byte(bootstrap), 0o600); err != nil {
		return err
	}

	// The inner parts outlive ctx, because the requests that are draining need them.
	inner, stopInner := context.WithCancel(context.WithoutCancel(ctx))
	defer stopInner()
	group, inner := errgroup.WithContext(inner)
	var serving atomic.Bool
	control.start(inner, group, serving.Load)
	picker := extproc.New(extproc.Options{
		Name: replicaName(), XDS: socket("xds"), Store: control.store, Log: o.Log, Metrics: control.metrics, Alone: true,
		RequestLog: o.RequestLog,
	})
	group.Go(func() error { return picker.Serve(inner, listener) })

	group.Go(func() error {
		defer stopInner()
		outer, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(inner, stop)()
		// An Envoy that started first would send its first requests to the fallback.
		select {
		case <-picker.Ready():
		case <-outer.Done():
			return nil
		}
		group.Go(func() error { return envoy.Supervise(inner, process, o.Log) })

		proxy := envoy.NewAdmin(filepath.Join(folder, "envoy.sock"))
		err := control.server.AwaitEnvoy(outer)
		if err == nil {
			err = proxy.AwaitReady(outer)
		}
		if errors.Is(err, context.Canceled) {
			return nil
		} else if err != nil {
			return fmt.Errorf("the gateway could not start on %s: %w", control.server.Config().Gateway.Listen, err)
		}
		serving.Store(true)
		o.Ready(control.server.Config())

		<-outer.Done()
		serving.Store(false)
		if inner.Err() == nil {
			proxy.Drain(inner, o.Log)
			// Envoy has yet to report what the last streams cost.
			time.Sleep(6 * wire.LogInterval)
		}
		return nil
	})
	return group.Wait()
}
