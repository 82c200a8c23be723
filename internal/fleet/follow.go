package fleet

import (
	"reflect"
	"slices"

	"tradewind/internal/config"
)

// follow takes up an edit. The config is also a new one after each change to the shards, which is no edit.
func (p pass) follow(cfg *config.Config) {
	before := p.config
	p.config = cfg
	if cfg == before || before != nil && reflect.DeepEqual(
		[]any{cfg.Pools, cfg.Deployments, cfg.Placement, cfg.Regions}, []any{before.Pools, before.Deployments, before.Placement, before.Regions}) {
		return
	}
	p.edition++
	p.own.note(cfg)
	p.problem = cfg.PlacementProblem()
	for _, o := range p.outposts {
		o.pace = 0
	}
}

// current reports whether the config still has a shard's deployment, and its pool in the same place.
func (p pass) current(s *shard) bool {
	pool, pooled := p.config.Pools[s.Pool]
	_, deployed := p.config.Deployments[s.Deployment]
	return pooled && deployed && siteOf(pool).place() == s.place()
}

// staysPut reports whether a shard is current, or its pool has been pointed at a place in the same region that can't
// be read. That may be a slip of the pen, which should stop no replica.
func (p pass) staysPut(s *shard) bool {
	pool, pooled := p.config.Pools[s.Pool]
	_, deployed := p.config.Deployments[s.Deployment]
	at := siteOf(pool).place()
	return pooled && deployed && (at == s.place() || len(s.Replicas) > 0 && pool.Region == s.Region && p.outposts[at].err != nil)
}

// foundAt reports whether another kubeconfig or context leads to the shard's own pods.
func (s *shard) foundAt(other site, seen *sighting) bool {
	return s.Driver.Kubernetes != nil && other.Driver.Kubernetes != nil && s.Region == other.Region &&
		slices.ContainsFunc(seen.instances, s.holds)
}

// shardFor needs both names to be in the config. It may return a shard that is on its way out of the pool's old place.
func (p pass) shardFor(name, pool string) *shard {
	if p.state[name].Shards == nil {
		p.state[name] = deployment{Shards: map[string]*shard{}}
	}
	shards := p.state[name].Shards
	if s := shards[pool]; s == nil || len(s.Replicas) == 0 && !p.current(s) {
		shards[pool] = &shard{site: siteOf(p.config.Pools[pool]), Deployment: name}
		p.refresh(shards[pool])
	}
	return shards[pool]
}

// refresh copies the config into a current shard.
func (p pass) refresh(s *shard) {
	pool, d := p.config.Pools[s.Pool], p.config.Deployments[s.Deployment]
	pool.Driver.Endpoints = nil
	if !reflect.DeepEqual(pool.Driver, s.Driver) {
		s.Ban = ban{} // The edit may be the cure.
	}
	s.site = siteOf(pool)
	if gpus := d.Accelerators[pool.Accelerator]; gpus > 0 {
		s.GPUs, s.Footprint, s.HourlyPrice = gpus, pool.Footprint(gpus), pool.HourlyPrice(&d.Deployment)
	}
}

// tidy forgets what is of no more use.
func (p pass) tidy() {
	for name, d := range p.state {
		for pool, s := range d.Shards {
			if len(s.Replicas) > 0 {
				continue
			}
			if s.Replicas = nil; !p.current(s) || s.Planned == 0 && s.Ban.Strikes == 0 {
				delete(d.Shards, pool)
			}
		}
		if _, deployed := p.config.Deployments[name]; !deployed && len(d.Shards) == 0 {
			delete(p.state, name)
		}
	}
}
