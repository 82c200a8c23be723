package collector

import (
	"context"
	"encoding/json"
	"net"
	"net/netip"
	"sync"

	"tradewind/internal/routing"
	"tradewind/internal/store"
)

// scrapeReplicas reads each address's own page. The backend as a whole has a queue only if every replica has one,
// because Envoy is steered to those that don't.
func (p *queueProber) scrapeReplicas(ctx context.Context) (total routing.QueueReading, state pageState, problem string) {
	replicas, err := p.client.replicas(ctx)
	if err != nil {
		return total, pageFailing, result{err: err}.describe()
	}
	total.Replicas, state = map[string]int{}, pageFailing
	anyIdle := false
	var mu sync.Mutex
	var scrapes sync.WaitGroup
	for address, replica := range replicas {
		scrapes.Go(func() {
			defer replica.close()
			reading, itsState, itsProblem := scrape(ctx, replica)
			mu.Lock()
			defer mu.Unlock()
			if state != pageReadable {
				state, problem = itsState, itsProblem
			}
			if itsState == pageReadable {
				total.Replicas[address], anyIdle = reading.Waiting, anyIdle || reading.Waiting == 0
				total.Waiting, total.Running = total.Waiting+reading.Waiting, total.Running+reading.Running
			}
		})
	}
	if scrapes.Wait(); anyIdle {
		total.Waiting = 0
	}
	return total, state, problem
}

// pinnedTo connects to one address, and still names the backend's host in TLS and in the Host header.
func (c *client) pinnedTo(address netip.Addr) *client {
	pinned := &client{backend: c.backend, transport: c.transport.Clone()}
	pinned.transport.DialContext = func(ctx context.Context, network, hostPort string) (net.Conn, error) {
		_, port, err := net.SplitHostPort(hostPort)
		if err != nil {
			return nil, err
		}
		return c.transport.DialContext(ctx, network, net.JoinHostPort(address.String(), port))
	}
	return pinned
}

// Read returns what the region's collector last published, in any process.
func Read(ctx context.Context, from store.Store, fleet, region string) (readings routing.Readings) {
	if board, err := from.Exchange(ctx, fleet, store.ProbesBoard, "", nil); err == nil {
		_ = json.Unmarshal(board[store.RegionMember(region)], &readings) // No readings are better than damaged ones.
	}
	return readings
}
