package placement

import "math"

// descend searches depth first under the present bounds, and reports whether it left nothing unvisited.
// It leaves the bounds changed.
func (s *search) descend(depth int) bool {
	if s.backtracks < 0 || s.goodEnough() {
		return false
	}
	if !s.relax(s.cutoff(), s.deadline) {
		return s.work < s.deadline
	}
	s.offerRounded()
	column := s.fractionalUnplaced()
	if column < 0 {
		column = s.fractionalColumn()
	}
	if column < 0 {
		return true
	}
	if depth == len(s.path) {
		s.path = append(s.path, &checkpoint{})
	}
	s.save(s.path[depth])
	low, high, below := s.states[column].low, s.states[column].high, math.Floor(s.values[column])
	// Rounding up settles a replica, while rounding down only sends the fraction to the next pool.
	// So up comes first, unless it loses a replica that down may keep.
	first, second := [2]float64{below + 1, high}, [2]float64{low, below}
	if isUnplaced := column >= len(s.columns); isUnplaced && s.values[column]-below < 0.5 {
		first, second = second, first
	}
	s.bound(column, first[0], first[1])
	if s.level < cost {
		harmless := s.cutoff()
		harmless[s.level] = math.Ceil(s.objective[s.level] - 100*slack)
		if !s.relax(harmless, s.deadline) {
			first, second = second, first
			s.restore(s.path[depth])
			s.bound(column, first[0], first[1])
		}
	}
	if !s.descend(depth + 1) {
		return false
	}
	s.backtracks--
	s.restore(s.path[depth])
	s.bound(column, second[0], second[1])
	return s.descend(depth + 1)
}

// descendNearBest searches among the placements that keep much of the best one: what the relaxation agrees
// with, less a few deployments drawn at random.
func (s *search) descendNearBest() {
	kept, share := map[*option]int{}, s.random.Float64()
	freed := map[*deployment]bool{}
	for _, d := range s.group {
		freed[d] = s.random.Float64() < 0.3
	}
	for _, b := range s.best {
		if !freed[b.deployment] {
			kept[b.option] = b.replicas
		}
	}
	for i, c := range s.columns {
		least := min(kept[c.option], c.replicas)
		if least == 0 {
			continue
		}
		kept[c.option] -= least
		if s.random.Float64() > share {
			least = min(least, int(s.values[i]+slack))
		}
		s.bound(i, float64(least), float64(c.replicas))
	}
	s.work += len(s.columns)
	s.descend(0)
}

// offerRounded rounds the relaxation down, which breaks no limit, and fills what room that leaves.
func (s *search) offerRounded() {
	for i, value := range s.values[:len(s.columns)] {
		if value > 1-slack {
			s.ledger.addUpTo(s.columns[i].deployment, s.columns[i].option, int(value+slack))
		}
	}
	s.ledger.fill(s.group)
	s.offer()
	s.work += len(s.columns)
}

// fractionalUnplaced picks a deployment's count of unplaced replicas that is not whole, or -1. These are settled
// first, by priority, since each decides much of the rest.
func (s *search) fractionalUnplaced() int {
	chosen, best := -1, math.Inf(-1)
	for _, d := range s.members {
		if fraction, broken := s.fractionOf(d.unplaced); broken {
			if merit := -10*float64(d.level) + math.Abs(fraction-0.5) + s.jitter*s.random.Float64(); merit > best {
				chosen, best = d.unplaced, merit
			}
		}
	}
	return chosen
}

// fractionalColumn picks a column that is not whole, or -1. The hardest to round come first: those under a price
// limit, then higher priorities, then large replicas, since small ones fit in what they leave.
func (s *search) fractionalColumn() int {
	chosen, best := -1, math.Inf(-1)
	for _, index := range s.basis.heads {
		fraction, broken := s.fractionOf(index)
		if index >= len(s.columns) || !broken {
			continue
		}
		c := s.columns[index]
		hardness := 20*oneIf(c.deployment.MaxPricePerHour > 0) - 5*float64(c.deployment.level) + math.Log2(float64(c.option.footprint))
		if merit := hardness + fraction + s.jitter*s.random.Float64(); merit > best {
			chosen, best = index, merit
		}
	}
	return chosen
}

func (s *search) fractionOf(index int) (fraction float64, broken bool) {
	_, fraction = math.Modf(s.values[index])
	return fraction, fraction > slack && fraction < 1-slack
}
