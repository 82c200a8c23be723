// Package gateway puts the parts together into the processes that users start.
package gateway

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"tradewind/extproc"
	"tradewind/internal/admin"
	"tradewind/internal/store"
	"tradewind/internal/trust"
)

// AdminTokenVariable holds the admin token for an extproc or a command that reads no config file.
const AdminTokenVariable = "TRADEWIND_ADMIN_TOKEN"

// httpGrace covers an admin call that waits for both Envoy and Redis.
const httpGrace = 3 * time.Second

// ExtprocOptions configure `tradewind extproc`.
type ExtprocOptions struct {
	Listen, XDS, Redis, Region string
	// Admin is empty for no admin endpoint.
	Admin string
	// RequestLog is empty for no request log.
	RequestLog  string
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
		RequestLog: o.RequestLog,
	})

	group, ctx := errgroup.WithContext(ctx)
	if o.Admin != "" {
		token := strings.TrimSpace(os.Getenv(AdminTokenVariable))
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

// ServeHTTP serves handler until ctx ends, and then gives running calls a moment to finish.
func ServeHTTP(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), httpGrace)
		defer cancel()
		_ = server.Shutdown(ctx) // Close ends what is left.
		return nil
	}
}
