package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// explainShortfalls books the missing replicas beyond the limits, and reports what that took. Each deployment
// finds those before it booked, so that all the fixes together make room for everything.
func (l *ledger) explainShortfalls() (shortfalls []Shortfall) {
	for _, d := range l.deployments {
		if d.missing() == 0 {
			continue
		}
		s := Shortfall{Code: ResourceExhausted, Deployment: d.Name, Wanted: d.Replicas, Placed: d.placed}
		s.Changes = l.fixFor(d)
		var reasons, fixes []string
		for _, c := range s.Changes {
			reasons, fixes = append(reasons, c.reason), append(fixes, c.fix)
		}
		s.Limit, s.Reason, s.Fix = s.Changes[0].Limit, strings.Join(slices.Compact(reasons), ", and "), strings.Join(fixes, ", and ")
		shortfalls = append(shortfalls, s)
	}
	slices.SortFunc(shortfalls, func(a, b Shortfall) int { return cmp.Compare(a.Deployment, b.Deployment) })
	return shortfalls
}

// fixFor lifts one limit if that is enough, and otherwise a set from which none can be spared.
func (l *ledger) fixFor(d *deployment) []Change {
	placed := bookingsOf([]*deployment{d})
	l.lift([]*deployment{d})
	d.options = l.optionsFor(d.Deployment, allLimits)
	if len(d.options) == 0 {
		return []Change{l.missingPool(d)}
	}
	for i, b := range placed {
		placed[i].option = &d.options[slices.IndexFunc(d.options, func(o option) bool { return o.pool == b.option.pool })]
	}
	fits := func(lifted limitSet) bool {
		l.lift([]*deployment{d})
		for _, b := range placed {
			l.add(d, b.option, b.replicas)
		}
		return l.overbook(d, lifted)
	}
	for limit := limitSet(1); limit < allLimits; limit <<= 1 {
		if fits(limit) {
			return l.changesFor(d)
		}
	}
	lifted := limitSet(allLimits)
	for limit := byCompliance; limit > 0; limit >>= 1 {
		if fits(lifted &^ limit) {
			lifted &^= limit
		}
	}
	fits(lifted)
	return l.changesFor(d)
}

// overbook books a deployment's missing replicas where that passes the lifted limits by least.
func (l *ledger) overbook(d *deployment, lifted limitSet) bool {
	type choice struct {
		*option
		excess float64
	}
	var choices []choice
	for i := range d.options {
		o := &d.options[i]
		room := l.room(d, o, lifted)
		if room == 0 {
			continue
		}
		c := choice{o, -float64(room)}
		switch {
		case lifted&byHourlyPrice != 0:
			c.excess = o.price
		case lifted&byGPUPrice != 0:
			c.excess = o.pool.PricePerGPUHour
		case lifted&byCapacity != 0:
			c.excess = float64(d.missing()*o.footprint - o.pool.capacity.free())
		case lifted&(byQuota|byRegionQuota) != 0:
			c.excess = float64(d.missing()*o.gpus - min(o.pool.region.quota.free(), l.quota.free()))
		}
		choices = append(choices, c)
	}
	slices.SortStableFunc(choices, func(a, b choice) int { return cmp.Compare(a.excess, b.excess) })
	for _, c := range choices {
		if l.add(d, c.option, l.room(d, c.option, lifted)); d.missing() == 0 {
			return true
		}
	}
	return false
}

// missingPool is the fix for a deployment whose replica fits on no node anywhere.
func (l *ledger) missingPool(d *deployment) Change {
	names := slices.Sorted(maps.Keys(d.Accelerators))
	smallest := slices.MinFunc(names, func(a, b string) int { return d.Accelerators[a] - d.Accelerators[b] })
	gpus := d.Accelerators[smallest]
	c := Change{
		Limit: LimitAccelerator, Subject: smallest, Value: float64(gpus * d.Replicas),
		reason: "no pool has " + strings.Join(names, " or "),
		fix:    fmt.Sprintf("add a pool of %d %s GPUs with at least %d on a node", gpus*d.Replicas, smallest, gpus),
	}
	if slices.ContainsFunc(names, func(name string) bool { return len(l.byAccelerator[name]) > 0 }) {
		c.Limit, c.reason = LimitNode, "a replica needs more GPUs than any pool's gpus_per_node"
	}
	return c
}
