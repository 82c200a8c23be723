package fleet

import (
	"context"
	"reflect"
	"time"
)

const (
	// busyPace is for a site where something is on its way, steadyPace for one that serves, and idlePace for the rest.
	busyPace   = time.Second
	steadyPace = 5 * time.Second
	idlePace   = 30 * time.Second
)

// outpost is what a term knows of one place.
type outpost struct {
	site   site
	shards map[string]*shard
	// away is set during a visit.
	away bool
	// pace is the wait after the last visit, and 0 once there is something new to do.
	visited time.Time
	pace    time.Duration
	// surveyed is the latest edition of the config under which the site was read.
	surveyed int
	// failingSince is when visits began to fail with err.
	err          error
	failingSince time.Time
	// spares are a manual pool's healthy addresses that are not in use, by deployment.
	spares map[string][]*instance
}

// unreachable waits out a brief failure, unless the site has never been read.
func (o *outpost) unreachable(now time.Time) bool {
	return o.err != nil && (o.surveyed == 0 || now.Sub(o.failingSince) >= o.site.Driver.LostAfter)
}

// dispatch sends a visit to each site that is due one.
func (p pass) dispatch(ctx context.Context) {
	sites, shards := map[place]site{}, map[place]map[string]*shard{}
	for _, s := range p.state.shards() {
		at := s.place()
		if shards[at] == nil {
			sites[at], shards[at] = s.site, map[string]*shard{}
		}
		shards[at][s.Deployment] = s
	}
	for _, pool := range p.config.Pools {
		sites[siteOf(pool).place()] = siteOf(pool)
	}
	for at, o := range p.outposts {
		if _, needed := sites[at]; !needed && !o.away {
			delete(p.outposts, at)
		}
	}
	for at, s := range sites {
		if p.outposts[at] == nil {
			p.outposts[at] = &outpost{}
		}
		o := p.outposts[at]
		if o.site = s; o.away || p.now.Sub(o.visited) < o.pace && (o.err != nil || reflect.DeepEqual(o.shards, shards[at])) {
			continue
		}
		o.away, o.shards = true, shards[at]
		v := &visit{
			site: s, config: p.config, shards: o.shards, edition: p.edition, survey: o.surveyed != p.edition, acts: o.surveyed > 0 && o.err == nil,
		}
		p.visiting.Go(func() { p.send(ctx, v) })
	}
}

func (t *term) send(ctx context.Context, v *visit) {
	t.slots <- struct{}{}
	d := t.drivers[v.site.Driver.Name()]
	if !t.own.include(v.site.Driver) {
		d = unknownDriver{}
	}
	v.make(ctx, d, t.prober, t.mayAct)
	<-t.slots
	// A visit that was cut short saw failures that aren't there.
	if ctx.Err() == nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.returned = append(t.returned, v)
	}
}
