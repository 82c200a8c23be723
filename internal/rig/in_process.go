package rig

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"testing"

	"tradewind/internal/config"
	"tradewind/xds"
)

// TakeOverXDS ends the gateway's xds process, and serves its config from the test's own, so that the test can place
// shards without a reconciler. The server follows the file, and has no admin endpoint, probes or overrides.
func (g *Gateway) TakeOverXDS(t testing.TB) *xds.Server {
	t.Helper()
	g.XDS.Kill()
	cfg, err := config.Load(g.ConfigFile())
	if err != nil {
		t.Fatal(err)
	}
	server, err := xds.NewServer(cfg, xds.Options{Log: slog.New(slog.NewTextHandler(&g.XDS.Output, nil))})
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", g.XDSAddress)
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = server.Serve(ctx, listener) })
	running.Go(func() { server.Follow(ctx, g.ConfigFile()) })
	t.Cleanup(func() {
		stop()
		running.Wait()
	})
	return server
}
