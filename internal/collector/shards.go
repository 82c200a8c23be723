package collector

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"sync"
	"time"
)

// replicas has a client for each replica of a shard or of a discovered backend, by address.
func (c *client) replicas(ctx context.Context) (map[string]*client, error) {
	clients := map[string]*client{}
	if shard := c.backend.Shard; shard != nil {
		for _, replica := range shard.Replicas {
			clients[replica.Address.String()] = &client{backend: c.backend.AtReplica(replica), transport: c.transport.Clone()}
		}
		return clients, nil
	}
	addresses, err := c.backend.Replicas(ctx)
	for _, address := range addresses {
		clients[address.String()] = c.pinnedTo(address)
	}
	return clients, err
}

// reachAnyReplica sends a shard's own requests to the first replica that takes a connection.
func (c *client) reachAnyReplica() {
	shard, dial := c.backend.Shard, c.transport.DialContext
	c.backend = c.backend.AtReplica(shard.Replicas[0])
	c.transport.DialContext = func(ctx context.Context, network, _ string) (conn net.Conn, err error) {
		for _, replica := range shard.Replicas {
			if conn, err = dial(ctx, network, replica.Address.String()); err == nil {
				break
			}
		}
		return conn, err
	}
}

// shardProber checks the health of each replica. Envoy does not say which ones it has ejected, so this is how
// the picker and the operator learn that a shard is short of some.
type shardProber struct {
	*healthProber
	// failures counts each replica's in a row.
	failures []int
	failing  int
}

func (p *shardProber) probe(ctx context.Context) time.Duration {
	backend := p.client.backend
	results := make([]result, len(p.failures))
	var probes sync.WaitGroup
	for i, replica := range backend.Shard.Replicas {
		probes.Go(func() {
			at := &client{backend: backend.AtReplica(replica), transport: p.client.transport}
			p.healthSlots.do(ctx, p.timing.healthTimeout, func(ctx context.Context) {
				results[i] = at.send(ctx, at.apiURL("/models"), at.headers(), nil, maxModelList)
			})
		})
	}
	if probes.Wait(); ctx.Err() != nil {
		return 0
	}

	wait, failing, problem := jittered(p.timing.plainHealth), 0, ""
	for i, r := range results {
		if r.status != 0 && r.status < http.StatusInternalServerError {
			p.failures[i] = 0
		} else if p.failures[i]++; p.failures[i] < failuresToBeDown {
			wait = p.timing.healthRetry
		} else {
			failing, problem = failing+1, cmp.Or(problem, r.describe())
		}
	}
	if failing > p.failing {
		p.log.Warn("replicas are down", "down", failing, "of", len(results), "problem", problem)
	} else if failing < p.failing {
		p.log.Info("replicas are up again", "down", failing, "of", len(results))
	}
	latest := reading{lifetime: p.timing.readingLifetime}
	if p.failing, latest.health.Failing = failing, failing; failing == len(results) {
		latest.health.Problem = problem
	}
	p.readings.set(jobKey{healthJob, p.name}, latest)
	return wait
}

// fitToShard leaves the prober of any other backend as it is.
func fitToShard(p prober, c *client) prober {
	if shard := c.backend.Shard; shard != nil {
		switch p := p.(type) {
		case *healthProber:
			return &shardProber{healthProber: p, failures: make([]int, len(shard.Replicas))}
		case *inferenceProber:
			c.reachAnyReplica()
		}
	}
	return p
}
