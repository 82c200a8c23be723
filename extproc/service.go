// Package extproc serves Envoy's ext_proc and access-log protocols, and leaves the decisions to package routing.
package extproc

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	accesslogv3 "github.com/envoyproxy/go-control-plane/envoy/service/accesslog/v3"
	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"tradewind/internal/canary"
	"tradewind/internal/requestlog"
	"tradewind/internal/routing"
	"tradewind/internal/spend"
	"tradewind/internal/store"
	"tradewind/internal/trust"
	"tradewind/internal/wire"
)

const (
	// bodyBudget bounds the large request bodies that are in memory at once. The rest wait in Envoy.
	bodyBudget = 128 << 20
	// streamWindow is how much of a body Envoy can send before it has been admitted.
	streamWindow = 1 << 20
	// streamWorkers are goroutines whose stacks have already grown.
	streamWorkers = 256
	// noticePeriod gives Envoy's health checks time to see that this replica is stopping.
	noticePeriod = 3 * wire.HealthInterval
	// drainPeriod is how long attempts get to reach their first token. Envoy carries on with any that are left.
	drainPeriod = 20 * time.Second
)

// Options are what a replica needs.
type Options struct {
	// Name must be unique to this process within the fleet.
	Name string
	// Region is empty for the config's default.
	Region string
	// XDS may list several addresses, with commas between.
	XDS         string
	Credentials trust.Credentials
	Store       store.Store
	Log         *slog.Logger
	Metrics     prometheus.Registerer
	// RequestLog names the file that gets a line for each attempt. It is empty for none.
	RequestLog string
	// Alone says that Envoy stops before this replica does, so that it need not be given notice.
	Alone bool
}

// Service is one extproc replica.
type Service struct {
	Options
	router    *routing.Router
	record    atomic.Pointer[routing.Record]
	handovers handovers
	meter     *spend.Meter
	arms      canary.Counter
	requests  *requestlog.Writer
	origins   origins
	metrics   *metrics
	health    *health.Server
	bodies    *semaphore.Weighted

	ready, stopping chan struct{}
}

// New returns a replica that is not healthy until it has a routing record.
func New(options Options) *Service {
	router := routing.NewRouter(time.Now, rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())))
	s := &Service{
		Options: options, router: router, metrics: newMetrics(options.Metrics, router), health: health.NewServer(),
		handovers: handovers{calls: map[uint64]*routing.Call{}}, origins: newOrigins(),
		bodies: semaphore.NewWeighted(bodyBudget), ready: make(chan struct{}), stopping: make(chan struct{}),
	}
	s.meter = spend.NewMeter(options.Name, options.Store, time.Now)
	options.Metrics.MustRegister(s.meter)
	s.health.SetServingStatus("", grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	return s
}

// Ready is closed when the first routing record has arrived.
func (s *Service) Ready() <-chan struct{} { return s.ready }

// Healthy reports whether the replica has a routing record.
func (s *Service) Healthy() bool { return s.record.Load() != nil }

// Serve runs until ctx ends, and then stops gracefully.
func (s *Service) Serve(ctx context.Context, listener net.Listener) error {
	server, err := s.newServer()
	if err != nil {
		return err
	}
	if s.RequestLog != "" {
		if s.requests, err = requestlog.Open(s.RequestLog, s.Log, s.Metrics); err != nil {
			return fmt.Errorf("--request-log: %w", err)
		}
		defer s.requests.Close()
	}
	addresses, err := wire.SplitAddresses(s.XDS)
	if err != nil {
		return err
	}
	xds := make([]*grpc.ClientConn, len(addresses))
	for i, address := range addresses {
		if xds[i], err = s.Credentials.Dial(address); err != nil {
			return err
		}
		defer xds[i].Close()
	}

	// Records and scores must keep coming while the last attempts drain.
	background, stopBackground := context.WithCancel(context.WithoutCancel(ctx))
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stopBackground()
	workers.Go(func() { s.followRecords(background, xds) })
	workers.Go(func() { s.share(background) })
	workers.Go(func() { s.shareOrigins(background) })
	workers.Go(func() { s.shareSpend(background) })
	workers.Go(func() { s.arms.Run(background, s.Store, s.Name) })
	workers.Go(func() { s.tick(background) })

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		s.drain(server)
		return nil
	}
}

func (s *Service) newServer() (*grpc.Server, error) {
	options, err := s.Credentials.ServerOptions()
	if err != nil {
		return nil, err
	}
	server := grpc.NewServer(append(options,
		grpc.ForceServerCodecV2(newCodec()),
		experimental.BufferPool(buffers),
		grpc.MaxRecvMsgSize(math.MaxInt32), // Envoy has already applied max_body.
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(bodyBudget),
		grpc.NumStreamWorkers(streamWorkers),
	)...)
	service := extprocv3.ExternalProcessor_ServiceDesc
	service.Streams = []grpc.StreamDesc{{StreamName: "Process", Handler: s.process, ServerStreams: true, ClientStreams: true}}
	server.RegisterService(&service, nil)
	accesslogv3.RegisterAccessLogServiceServer(server, accessLog{service: s})
	grpc_health_v1.RegisterHealthServer(server, s.health)
	return server, nil
}

func (s *Service) drain(server *grpc.Server) {
	s.health.Shutdown()
	if !s.Alone {
		time.Sleep(noticePeriod)
	}
	close(s.stopping)
	defer time.AfterFunc(drainPeriod, server.Stop).Stop()
	server.GracefulStop()
}

// followRecords keeps the last record while xds is away, and tries its replicas in turn.
func (s *Service) followRecords(ctx context.Context, replicas []*grpc.ClientConn) {
	const retryInterval = 100 * time.Millisecond
	away := false
	for turn := 0; ; turn++ {
		xds := replicas[turn%len(replicas)]
		err := wire.WatchRecords(ctx, xds, s.Region, func(record *routing.Record) {
			if away {
				s.Log.Info("following xds", "address", xds.Target())
			}
			away = false
			s.loadBudgets(ctx, record)
			s.load(record)
		})
		select {
		case <-ctx.Done():
			return
		case <-time.After(retryInterval):
		}
		if !away {
			s.Log.Warn("no routing record from xds; the last one, if any, stays in use", "address", xds.Target(), "error", err)
		}
		away = true
	}
}

func (s *Service) load(record *routing.Record) {
	defer s.metrics.records.Inc()
	s.arms.Load(record)
	s.router.Load(record)
	if before := s.record.Swap(record); before != nil {
		s.metrics.forget(before, record)
		return
	}
	s.health.SetServingStatus("", grpc_health_v1.HealthCheckResponse_SERVING)
	close(s.ready)
}

// admitBody waits until a large body fits in the budget.
func (s *Service) admitBody(ctx context.Context, size int64) (release func(), admitted bool) {
	if size <= streamWindow {
		return func() {}, true
	}
	if size = min(size, bodyBudget); s.bodies.Acquire(ctx, size) != nil {
		return func() {}, false
	}
	return func() { s.bodies.Release(size) }, true
}

func (s *Service) tick(ctx context.Context) {
	for ticks := time.Tick(routing.TickInterval); ; {
		select {
		case <-ticks:
			s.router.Tick()
		case <-ctx.Done():
			return
		}
	}
}
