package fleet

import (
	"context"

	"golang.org/x/sync/errgroup"

	"tradewind/internal/config"
)

const probesPerVisit = 32

// visit is one trip to a site. It runs apart from the passes, so that a pool that hangs holds up no other.
type visit struct {
	site   site
	config *config.Config
	// shards are the site's as they were saved, by deployment. Nothing changes them.
	shards map[string]*shard
	// survey is set until the site has been read once under this term and this edition of the config.
	survey  bool
	edition int
	// acts is set when the last visit could read the site.
	acts bool

	seen map[string]*sighting
	// err says that the driver could not read the site, and then seen holds only what the probes found.
	err       error
	applyErrs map[string]error
}

func (v *visit) make(ctx context.Context, d driver, p prober, mayAct func() bool) {
	v.applyErrs = map[string]error{}
	for name, s := range v.shards {
		if v.acts = v.acts && mayAct(); v.acts && len(s.Replicas) > 0 {
			// The site has the config's latest commands, which the shard of a removed deployment does not follow.
			here := *s
			here.site = v.site
			v.applyErrs[name] = d.apply(ctx, &here)
		}
	}
	if v.seen, v.err = d.observe(ctx, v); v.err != nil {
		v.seen = v.remembered()
	}
	var probes errgroup.Group
	probes.SetLimit(probesPerVisit)
	for name, seen := range v.seen {
		draining := map[string]bool{}
		if s := v.shards[name]; s != nil {
			for r := range s.each(Draining) {
				draining[r.Instance] = true
			}
		}
		for _, i := range seen.instances {
			if i.address == "" || i.leaving || i.failure != "" {
				continue
			}
			probes.Go(func() error {
				if !i.vouched {
					i.waiting = p.health(ctx, i.address, v.site.Driver.Health)
					i.healthy = i.waiting == ""
				}
				if draining[i.id] {
					requests, known := p.unfinished(ctx, i.address, v.config.Deployments[name].Backend)
					i.idle, i.busy = known && requests == 0, requests > 0
				}
				return nil
			})
		}
	}
	_ = probes.Wait() // None returns an error.
}

// remembered stands in for a driver that can't be reached, which says nothing about replicas that still answer.
func (v *visit) remembered() map[string]*sighting {
	seen := map[string]*sighting{}
	for name, s := range v.shards {
		seen[name] = &sighting{}
		for _, r := range s.Replicas {
			if r.Instance != "" {
				seen[name].instances = append(seen[name].instances, &instance{id: r.Instance, address: r.Address})
			}
		}
	}
	return seen
}
