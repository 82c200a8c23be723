package placement

import "slices"

// improveInGroups takes a problem too large for one search a priority at a time.
func (l *ledger) improveInGroups() {
	for rest := l.deployments; len(rest) > 0; {
		end := slices.IndexFunc(rest, func(d *deployment) bool { return d.level != rest[0].level })
		if end < 0 {
			end = len(rest)
		}
		peers, lower := rest[:end], rest[end:]
		for group := range slices.Chunk(peers, groupSize) {
			l.improve(group, partEffort)
		}
		l.makeRoom(peers, lower)
		rest = lower
	}
}

// makeRoom searches each few deployments that are short together with others that hold their pools. Lower
// priorities step aside meanwhile, and then take back what is left.
func (l *ledger) makeRoom(peers, lower []*deployment) {
	short := slices.DeleteFunc(slices.Clone(peers), func(d *deployment) bool { return d.missing() == 0 || len(d.options) == 0 })
	if len(short) == 0 {
		return
	}
	displaced := bookingsOf(lower)
	l.lift(lower)
	holders := map[*pool][]*deployment{}
	for _, b := range bookingsOf(l.deployments) {
		holders[b.option.pool] = append(holders[b.option.pool], b.deployment)
	}
	turns := map[*deployment]int{}
	for few := range slices.Chunk(short, groupSize/3) {
		group := withHolders(few, holders, turns)
		before, missing := bookingsOf(group), scoreOf(group)
		l.improve(group, partEffort)
		// A mere saving is no reason to take the room of those that stepped aside.
		if after := scoreOf(group); len(displaced) > 0 && slices.Equal(after[:unspread], missing[:unspread]) {
			l.lift(group)
			l.rebook(before)
		}
	}
	l.rebook(displaced)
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
