package demo

import (
	"context"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"tradewind/internal/gateway"
	"tradewind/internal/mock"
)

const (
	// cloudModel is served by the clouds, and placedModel by a deployment on the pools.
	cloudModel  = "chat"
	placedModel = "oss"

	replicasPerPool = 4
	tokenInterval   = 25 * time.Millisecond
)

// world is what the demo's gateway routes to. The config's template reads the exported fields.
type world struct {
	Clouds []*cloud
	Pools  []*pool
	folder string

	mu       sync.Mutex
	switches []Switch
}

type cloud struct {
	Name, Region, Address   string
	InputPrice, OutputPrice float64
	firstToken              time.Duration
	// promptTokens is a length of prompt for which this cloud is the cheapest, so that each has traffic to lose.
	promptTokens int
	backend      *mock.Server
	broken       atomic.Bool
}

type pool struct {
	Name, Region    string
	PricePerGPUHour float64
	Replicas        []string
	lost            atomic.Bool
}

func startWorld(ctx context.Context, folder string) (w *world, err error) {
	w = &world{
		folder: folder,
		Clouds: []*cloud{
			{Name: "aurora", Region: "us-virginia", InputPrice: 0.5, OutputPrice: 9, firstToken: 260 * time.Millisecond, promptTokens: 480},
			{Name: "borealis", Region: "eu-frankfurt", InputPrice: 1, OutputPrice: 5, firstToken: 220 * time.Millisecond, promptTokens: 80},
			{Name: "cirrus", Region: "ap-tokyo", InputPrice: 2.5, OutputPrice: 2.5, firstToken: 180 * time.Millisecond, promptTokens: 1},
		},
		// The deployment fills the first two. The dearest is for when one of them is lost.
		Pools: []*pool{
			{Name: "virginia", Region: "us-virginia", PricePerGPUHour: 2.5},
			{Name: "iowa", Region: "us-iowa", PricePerGPUHour: 2.4},
			{Name: "oregon", Region: "us-oregon", PricePerGPUHour: 3.9},
		},
	}
	for _, c := range w.Clouds {
		c.backend = mock.New(mock.Options{Name: c.Name, Model: cloudModel, FirstToken: c.firstToken, TokenInterval: tokenInterval})
		if c.Address, err = serve(ctx, unless(&c.broken, c.backend)); err != nil {
			return nil, err
		}
		w.switches = append(w.switches, Switch{Place: c.Name, Name: breakCloud}, Switch{Place: c.Name, Name: slowCloud}, Switch{Place: c.Name, Name: repriceCloud})
	}
	for _, p := range w.Pools {
		for range replicasPerPool {
			replica := mock.New(mock.Options{Name: p.Name, Slots: 8, FirstToken: 150 * time.Millisecond, TokenInterval: tokenInterval})
			address, err := serve(ctx, unless(&p.lost, replica))
			if err != nil {
				return nil, err
			}
			p.Replicas = append(p.Replicas, address)
		}
		w.switches = append(w.switches, Switch{Place: p.Name, Name: losePool})
	}
	return w, nil
}

// unless drops every connection while the backend is down, health checks included.
func unless(down *atomic.Bool, backend http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		backend.ServeHTTP(w, r)
	})
}

func serve(ctx context.Context, handler http.Handler) (address string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	// If a mock stops early, the gateway routes around it and the dashboard shows so.
	go func() { _ = gateway.ServeHTTP(ctx, listener, handler) }()
	return listener.Addr().String(), nil
}
