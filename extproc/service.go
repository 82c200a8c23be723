// Package extproc serves Envoy's ext_proc and access-log protocols, and leaves the decisions to package routing.
package extproc

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"

	"tradewind/internal/canary"
	"tradewind/internal/recent"
	"tradewind/internal/requestlog"
	"tradewind/internal/routing"
	"tradewind/internal/spend"
	"tradewind/internal/store"
	"tradewind/internal/trust"
	"tradewind/internal/wire"
)

const (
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
	recent    *recent.Ring
	origins   origins
	metrics   *metrics
	bodies    *semaphore.Weighted

	ready chan struct{}
	// leaving is set while Envoy is given notice, and stopping from then on.
	leaving, stopping atomic.Bool
}

// New returns a replica that is not healthy until it has a routing record.
func New(options Options) *Service {
	router := routing.NewRouter(time.Now, rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())))
	s := &Service{
		Options: options, router: router, metrics: newMetrics(options.Metrics, router),
		handovers: handovers{calls: map[uint64]*routing.Call{}}, origins: newOrigins(), recent: recent.NewRing(),
		bodies: semaphore.NewWeighted(bodyBudget), ready: make(chan struct{}),
	}
	s.meter = spend.NewMeter(options.Name, options.Store, time.Now)
	options.Metrics.MustRegister(s.meter)
	return s
}

// Ready is closed when the first routing record has arrived.
func (s *Service) Ready() <-chan struct{} { return s.ready }

// Healthy reports whether the replica has a routing record.
func (s *Service) Healthy() bool { return s.record.Load() != nil }

// Serve runs until ctx ends, and then stops gracefully.
func (s *Service) Serve(ctx context.Context, listener net.Listener) error {
	listener, err := s.Credentials.Secure(listener)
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
	workers.Go(func() { s.attendInquiries(background, addresses) })
	workers.Go(func() { s.share(background) })
	workers.Go(func() { s.shareOrigins(background) })
	workers.Go(func() { s.shareSpend(background) })
	workers.Go(func() { s.arms.Run(background, s.Store, s.Name) })
	workers.Go(func() { s.tick(background) })

	server := s.newServer()
	workers.Go(func() { server.Serve(listener) })
	<-ctx.Done()
	s.leaving.Store(true)
	if !s.Alone {
		time.Sleep(noticePeriod)
	}
	s.stopping.Store(true)
	_ = listener.Close() // The caller may have closed it already.
	draining, cancel := context.WithTimeout(background, drainPeriod)
	defer cancel()
	server.Stop(draining)
	return nil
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
	s.metrics.load(record)
	s.router.Load(record)
	if s.record.Swap(record) != nil {
		return
	}
	close(s.ready)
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
