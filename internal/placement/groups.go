package placement

import (
	"maps"
	"slices"
)

// improveInGroups takes a problem too large for one search a priority at a time.
func (l *ledger) improveInGroups() {
	for rest := l.deployments; len(rest) > 0; {
		end := slices.IndexFunc(rest, func(d *deployment) bool { return d.level != rest[0].level })
		if end < 0 {
			end = len(rest)
		}
		peers, lower := rest[:end], rest[end:]
		for group := range slices.Chunk(peers, groupSize) {
			l.improve(group, partEffort, everyLevel...)
		}
		l.makeRoom(peers, lower)
		rest = lower
	}
}

const (
	// mostRescued bounds the deployments that one rescue searches for.
	mostRescued = 2 * groupSize
	// leastGain is the share of a priority's missing replicas that moving its others must place. Without it, a
	// fleet that lacks thousands would be searched again and again for the odd one.
	leastGain = 0.05
)

func shortAmong(group []*deployment) []*deployment {
	return slices.DeleteFunc(slices.Clone(group), func(d *deployment) bool { return d.missing() == 0 || len(d.options) == 0 })
}

// makeRoom has lower priorities step aside for the deployments that are short, and then take back what is left.
func (l *ledger) makeRoom(peers, lower []*deployment) {
	if len(shortAmong(peers)) == 0 {
		return
	}
	displaced := bookingsOf(lower)
	l.lift(lower)
	l.fill(peers)
	upper := l.deployments[:len(l.deployments)-len(lower)]
	gains := func(rearrange func(peers []*deployment)) bool {
		before, was := bookingsOf(upper), scoreOf(upper)
		rearrange(peers)
		l.fill(upper)
		was[peers[0].level] /= 1 + leastGain
		if is := scoreOf(upper); slices.Compare(is[:unspread], was[:unspread]) < 0 {
			return true
		}
		l.lift(upper)
		l.rebook(before)
		return false
	}
	for gained := true; gained; {
		gained = gains(l.rescue) || gains(l.pack)
	}
	l.rebook(displaced)
}

// pack places a group afresh, with the replicas that take the fewest GPUs first, since most then fit.
func (l *ledger) pack(group []*deployment) {
	bySize := map[int][]booking{}
	for _, b := range bookingsOf(group) {
		bySize[b.option.footprint] = append(bySize[b.option.footprint], b)
	}
	for _, d := range group {
		for i := range d.options {
			o := &d.options[i]
			bySize[o.footprint] = append(bySize[o.footprint], booking{d, o, unlimited})
		}
	}
	l.lift(group)
	for _, size := range slices.Sorted(maps.Keys(bySize)) {
		l.rebook(bySize[size])
	}
}

// rescue searches each few deployments that are short together with others that hold their pools. Those with the
// fewest options come first, and gain the most from it.
func (l *ledger) rescue(peers []*deployment) {
	short := shortAmong(peers)
	holders := map[*pool][]*deployment{}
	for _, b := range bookingsOf(l.deployments) {
		holders[b.option.pool] = append(holders[b.option.pool], b.deployment)
	}
	turns := map[*deployment]int{}
	for few := range slices.Chunk(short[:min(len(short), mostRescued)], groupSize/3) {
		l.improve(withHolders(few, holders, turns), partEffort, few[0].level)
	}
}

// withHolders fills a group with deployments that hold its pools: those that have had the fewest turns, and
// then those with the most places to go.
func withHolders(few []*deployment, holders map[*pool][]*deployment, turns map[*deployment]int) []*deployment {
	var candidates []*deployment
	seen, seenPools := map[*deployment]bool{}, map[*pool]bool{}
	for _, d := range few {
		seen[d] = true
	}
	for _, d := range few {
		for i := range d.options {
			if p := d.options[i].pool; !seenPools[p] {
				seenPools[p] = true
				for _, holder := range holders[p] {
					if !seen[holder] {
						seen[holder], candidates = true, append(candidates, holder)
					}
				}
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b *deployment) int {
		if turns[a] != turns[b] {
			return turns[a] - turns[b]
		}
		return len(b.options) - len(a.options)
	})
	group := slices.Concat(few, candidates[:min(len(candidates), groupSize-len(few))])
	for _, d := range group {
		turns[d]++
	}
	slices.SortStableFunc(group, func(a, b *deployment) int { return a.level - b.level })
	return group
}
