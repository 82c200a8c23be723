package placement

import (
	"math"
	"math/rand/v2"
	"slices"
)

// search improves a group's placement by branch and bound, one level of the score at a time.
type search struct {
	*model
	ledger *ledger
	group  []*deployment
	random *rand.Rand

	best      []booking
	bestScore score
	// level is the one being improved, and least is a bound on it.
	level int
	least float64
	// started and deadline are in units of work, and nodes counts down what the present descent may visit.
	started, deadline, nodes int
	// jitter varies the order of branching between descents.
	jitter float64
}

var (
	// thoroughWork is enough to search a small problem to the end, so its cost is optimal and not merely near.
	thoroughWork = 100_000
	// closeEnough is the share above the bound at which a larger problem's cost is left alone.
	closeEnough     = 0.004
	nodesPerDescent = 60
)

// improve leaves the group placed as it was, unless it finds something strictly better. Each level may take
// the given work.
func (l *ledger) improve(group []*deployment, effort int) {
	s := &search{ledger: l, group: group, random: rand.New(rand.NewPCG(1, 2)), best: bookingsOf(group), bestScore: scoreOf(group)}
	l.fill(group)
	s.offer()
	s.model = newModel(l, group)
	for s.level = range levels {
		s.started, s.deadline = s.work, s.work+effort
		for round := 0; s.work < s.deadline && !s.settles(round); round++ {
		}
	}
	l.rebook(s.best)
}

// offer keeps what is booked if it is the best so far, and lifts it.
func (s *search) offer() {
	if got := scoreOf(s.group); got.compare(&s.bestScore, noise*(1+math.Abs(got[cost]))) < 0 {
		s.best, s.bestScore = bookingsOf(s.group), got
	}
	s.ledger.lift(s.group)
}

// settles makes one descent, and reports whether nothing more is to be had at this level.
func (s *search) settles(round int) bool {
	before := s.bestScore
	if s.level < cost && before[s.level] == 0 {
		return true
	}
	for level, row := range s.floors {
		s.boundRow(row, before[level]*oneIf(level < s.level), unlimited)
	}
	if !s.relax(s.cutoff(), s.deadline) {
		return true
	}
	if s.least = s.objective[s.level]; s.level < cost {
		// Without this, the relaxation would bend the later levels to gain a fraction of a replica.
		s.least = math.Ceil(s.least - 100*slack)
		s.boundRow(s.floors[s.level], s.least, unlimited)
	}
	s.nodes, s.jitter = nodesPerDescent+len(s.group)*4, min(float64(round), 1)
	if len(s.columns) < 64 && round == 0 {
		s.nodes *= 20
	}
	exhausted := false
	if round%4 == 0 {
		exhausted = s.descend()
	} else {
		s.descendNearBest()
	}
	return slices.Equal(before[:s.level], s.bestScore[:s.level]) && (exhausted || s.goodEnough())
}

func (s *search) goodEnough() bool {
	gap := s.bestScore[s.level] - s.least
	return gap < slack || s.level == cost && s.work-s.started > thoroughWork && gap < closeEnough*math.Abs(s.least)
}

// cutoff is the worst score that would still be an improvement at this level.
func (s *search) cutoff() *score {
	cutoff := s.bestScore
	if s.level == cost {
		cutoff[cost] -= 2 * slack
		return &cutoff
	}
	cutoff[s.level]--
	cutoff[s.level+1] = math.Inf(1)
	return &cutoff
}

// descend searches depth first under the present bounds, and reports whether it left nothing unvisited.
func (s *search) descend() bool {
	if s.nodes--; s.nodes < 0 || s.goodEnough() {
		return false
	}
	if !s.relax(s.cutoff(), s.deadline) {
		return s.work < s.deadline
	}
	s.offerRounded()
	column := s.branchingColumn()
	if column < 0 {
		return true
	}
	low, high, below := s.variables[column].low, s.variables[column].high, math.Floor(s.values[column])
	defer s.bound(column, low, high)
	// Rounding up settles a replica, while rounding down only sends the fraction to the next pool.
	s.bound(column, below+1, high)
	if !s.descend() {
		return false
	}
	s.bound(column, low, below)
	return s.descend()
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
	var raised []int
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
		raised = append(raised, i)
	}
	s.work += len(s.columns)
	s.descend()
	for _, i := range raised {
		s.bound(i, 0, float64(s.columns[i].replicas))
	}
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

// branchingColumn picks a fractional column that matters at this level: large replicas first, since small
// ones fit in what they leave, and then the one nearest to the next whole number.
func (s *search) branchingColumn() int {
	chosen, best := -1, math.Inf(-1)
	for _, index := range s.basis.heads {
		if index >= len(s.columns) || s.columns[index].deployment.level > s.level {
			continue
		}
		_, fraction := math.Modf(s.values[index])
		if fraction < slack || fraction > 1-slack {
			continue
		}
		merit := math.Log2(float64(s.columns[index].option.footprint)) + fraction + s.jitter*s.random.Float64()
		if merit > best {
			chosen, best = index, merit
		}
	}
	return chosen
}
