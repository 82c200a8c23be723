// Package xds turns the config into Envoy's resources and the extprocs' routing records, and serves both.
package xds

import (
	"context"
	"log/slog"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	cachev3 "github.com/envoyproxy/go-control-plane/pkg/cache/v3"
	serverv3 "github.com/envoyproxy/go-control-plane/pkg/server/v3"
	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"

	"tradewind/internal/config"
	"tradewind/internal/trust"
	"tradewind/internal/wire"
)

// Options are what the server needs beside the config.
type Options struct {
	Credentials trust.Credentials
	// Extproc replaces the config's addresses, for an extproc in the same process.
	Extproc []string
	Log     *slog.Logger
	Metrics prometheus.Registerer
	// Services are served beside the resources and the records, to callers with the same credentials.
	Services []func(*grpc.Server)

	// amendments is guarded by the server's mu.
	amendments *amendments
}

// Server serves the last config that was good. It starts with one, so it never serves an empty snapshot.
type Server struct {
	options Options
	cache   cachev3.SnapshotCache
	config  atomic.Pointer[config.Config]

	// placing guards the shards as they were given, and their names' addresses. It is taken before rollout.
	placing  sync.Mutex
	placed   []config.Shard
	resolved resolvedHosts

	// rollout lets one change through at a time. It is taken before mu.
	rollout sync.Mutex

	mu sync.Mutex
	// upstream, routed and recorded are the generations whose clusters, routes and records are being served.
	// They differ only while a change is rolling out.
	upstream         []*generation
	routed, recorded *generation
	snapshots        map[view]*cachev3.Snapshot
	nodes            map[int64]*node
	// replicas is keyed by cluster name.
	replicas map[string]replicaSet
	// reloadError says why the file on disk is not what is being served.
	reloadError error
	edited      time.Time
	// changed is closed and replaced whenever a node answers or a generation moves on.
	changed chan struct{}
}

// NewServer returns a server for cfg.
func NewServer(cfg *config.Config, options Options) (*Server, error) {
	first, err := newGeneration(cfg, nil, nil)
	if err != nil {
		return nil, err
	}
	s := &Server{
		options: options,
		// The cache's ADS mode would hold back every key while Envoy had not asked for one of them.
		cache:    cachev3.NewSnapshotCache(false, byViewKey{}, nil),
		upstream: []*generation{first}, routed: first, recorded: first,
		snapshots: map[view]*cachev3.Snapshot{}, nodes: map[int64]*node{}, changed: make(chan struct{}),
		replicas: map[string]replicaSet{},
	}
	s.config.Store(first.config)
	s.registerMetrics()
	return s, nil
}

// Config is the config in force, with a backend for each shard.
func (s *Server) Config() *config.Config { return s.config.Load() }

// Serve runs until ctx ends. Its clients keep what they have, so there is nothing to drain.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	options, err := s.options.Credentials.ServerOptions()
	if err != nil {
		return err
	}
	s.discover(ctx, s.Config(), noReadings)
	// A request names every endpoint and secret, and a rejection can quote a whole resource.
	server := grpc.NewServer(append(options, grpc.MaxRecvMsgSize(math.MaxInt32))...)
	discoveryv3.RegisterAggregatedDiscoveryServiceServer(server, serverv3.NewServer(ctx, s.cache, s.callbacks()))
	wire.ServeRecords(server, s.sendRecords)
	for _, register := range s.options.Services {
		register(server)
	}
	defer context.AfterFunc(ctx, server.Stop)()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// byViewKey reads the key that onRequest put in place of the node's id.
type byViewKey struct{}

func (byViewKey) ID(node *corev3.Node) string { return node.GetId() }

// announce wakes everything that waits on changed. The caller holds mu.
func (s *Server) announce() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// await returns when done, which is called under mu, is true, or when ctx ends.
func (s *Server) await(ctx context.Context, done func() bool) error {
	for {
		s.mu.Lock()
		isDone, changed := done(), s.changed
		s.mu.Unlock()
		if isDone {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
