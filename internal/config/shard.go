package config

import (
	"cmp"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"
)

// Shard is the part of a deployment that runs in one pool.
type Shard struct {
	// Pool is empty for the backend that stands for a deployment with no shard.
	Deployment, Pool string
	// Region is where the replicas were started, which no later edit of the pool changes. Empty means the pool's.
	Region string
	// Replicas are those that are ready.
	Replicas []Replica
}

// Replica is one server of a shard.
type Replica struct {
	// Host is the host and port that the pool's driver gave, and Address is where they lead.
	Host    string
	Address netip.AddrPort
}

// Name is that of the shard's backend. No name in a config file has an @.
func (s Shard) Name() string { return s.Deployment + "@" + cmp.Or(s.Pool, "unplaced") }

// WithShards returns a config in which each shard is a backend in its pool's region, and each target that names a
// deployment is one target for each of its shards. All that holds for backends then holds for shards.
func (c *Config) WithShards(shards []Shard) *Config {
	if len(c.Deployments) == 0 {
		return c
	}
	expanded := *c
	expanded.Backends, expanded.Models = make(map[string]Backend, len(c.Backends)+len(shards)), maps.Clone(c.Models)
	maps.Copy(expanded.Backends, c.Backends)
	add := func(shard Shard) string {
		backend := c.Deployments[shard.Deployment].Backend
		backend.Region, backend.Discover, backend.Shard = shard.Region, true, &shard
		if len(shard.Replicas) == 0 {
			backend.Probe = Probe{}
		}
		expanded.Backends[shard.Name()] = backend
		return shard.Name()
	}
	names := map[string][]string{}
	for _, shard := range shards {
		shard.Region = cmp.Or(shard.Region, c.Pools[shard.Pool].Region)
		_, deployed := c.Deployments[shard.Deployment]
		if _, located := c.Regions[shard.Region]; deployed && located {
			names[shard.Deployment] = append(names[shard.Deployment], add(shard))
		}
	}
	for name, model := range c.Models {
		if !slices.ContainsFunc(model.Targets, func(t Target) bool { return t.Backend == "" }) {
			continue
		}
		var targets []Target
		for _, target := range model.Targets {
			if target.Backend != "" {
				targets = append(targets, target)
				continue
			}
			if names[target.Deployment] == nil {
				names[target.Deployment] = []string{add(Shard{Deployment: target.Deployment})}
			}
			for _, target.Backend = range names[target.Deployment] {
				targets = append(targets, target)
			}
		}
		model.Targets = targets
		expanded.Models[name] = model
	}
	return &expanded
}

// AtReplica is a shard's backend with its URLs leading to one replica.
func (b Backend) AtReplica(replica Replica) Backend {
	fill := func(template *url.URL) *url.URL {
		if template == nil || template.Hostname() != ReplicaHost {
			return template
		}
		filled := *template
		filled.Host = replica.Address.String()
		if port := template.Port(); port != "" {
			filled.Host = net.JoinHostPort(replica.Address.Addr().String(), port)
		}
		return &filled
	}
	b.URL, b.Probe.Metrics, b.Shard = fill(b.URL), fill(b.Probe.Metrics), nil
	return b
}
