package collector

import (
	"cmp"
	"context"
	"maps"
	"net"
	"slices"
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

// replicaProber checks the health of each replica of a shard or of a discovered backend. Envoy does not say which
// ones it has ejected, so this is how the picker and the operator learn that a backend is short of some.
type replicaProber struct {
	*healthProber
	// inARow counts the failures at each address.
	inARow  map[string]int
	failing int
}

func (p *replicaProber) probe(ctx context.Context) time.Duration {
	lookup, cancel := context.WithTimeout(ctx, p.timing.healthTimeout)
	defer cancel()
	replicas, _ := p.client.replicas(lookup)
	if len(replicas) == 0 {
		return p.healthProber.probe(ctx) // It says what is wrong with the name.
	}
	addresses := slices.Sorted(maps.Keys(replicas))
	results := make([]result, len(addresses))
	var probes sync.WaitGroup
	for i, address := range addresses {
		probes.Go(func() {
			at := replicas[address]
			defer at.close()
			p.healthSlots.do(ctx, p.timing.healthTimeout, func(ctx context.Context) {
				results[i] = at.send(ctx, at.apiURL("/models"), at.headers(), nil, maxModelList)
			})
		})
	}
	if probes.Wait(); ctx.Err() != nil {
		return 0
	}

	wait, failing, problem, inARow := p.interval(), 0, "", map[string]int{}
	for i, address := range addresses {
		if !results[i].isDown() {
			continue
		}
		if inARow[address] = p.inARow[address] + 1; inARow[address] < failuresToBeDown {
			wait = p.timing.healthRetry
		} else {
			failing, problem = failing+1, cmp.Or(problem, results[i].describe())
		}
	}
	p.inARow = inARow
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

// fitToReplicas leaves the prober of a backend with one host as it is.
func fitToReplicas(p prober, c *client) prober {
	switch p := p.(type) {
	case *healthProber:
		if c.backend.Shard != nil || c.backend.Discover {
			return &replicaProber{healthProber: p}
		}
	case *inferenceProber:
		if c.backend.Shard != nil {
			c.reachAnyReplica()
		}
	}
	return p
}
