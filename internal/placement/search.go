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
	// started and deadline are in units of work, and backtracks counts down what is left to the present descent.
	started, deadline, backtracks int
	// path holds the relaxation at each depth of the present descent.
	path []*checkpoint
	// jitter varies the order of branching between descents.
	jitter float64
}

const (
	// thoroughWork is enough to search a small problem to the end, so its cost is optimal and not merely near.
	thoroughWork = 100_000
	// closeEnough is the share above the bound at which a larger problem's cost is left alone.
	closeEnough = 0.004
	// backtracksPerDescent is low because a wrong turn near the root is mended sooner by starting again.
	backtracksPerDescent = 30
	// fewColumns is the size below which the first descent is given the backtracks to finish.
	fewColumns = 64
)

// improve leaves the group placed as it was, unless it finds something strictly better. It searches
// the given levels.
func (l *ledger) improve(group []*deployment, most effort, searched ...int) {
	s := &search{ledger: l, group: group, random: rand.New(rand.NewPCG(1, 2)), best: bookingsOf(group), bestScore: scoreOf(group)}
	l.fill(group)
	s.offer()
	for _, s.level = range searched {
		if s.level < cost && s.bestScore[s.level] == 0 {
			continue
		}
		// Lower priorities have no say in how many of this one are placed.
		concerned := slices.DeleteFunc(slices.Clone(group), func(d *deployment) bool { return d.level > s.level })
		if s.model == nil || len(s.members) != len(concerned) {
			s.model = newModel(l, concerned, s.best, most.pools)
		}
		s.started, s.deadline = s.work, s.work+most.work
		s.improveLevel()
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

// improveLevel descends from the relaxation again and again, until nothing more is to be had or the work is spent.
func (s *search) improveLevel() {
	held := s.bestScore
	for level, row := range s.floors {
		// Without this, the relaxation would bend the later levels to gain a fraction of a replica.
		s.boundRow(row, held[level]*oneIf(level < s.level), unlimited)
	}
	if !s.relax(s.cutoff(), s.deadline) {
		return
	}
	if s.least = s.objective[s.level]; s.level < cost {
		s.least = math.Ceil(s.least - 100*slack)
	}
	var root checkpoint
	s.save(&root)
	for round := 0; s.work < s.deadline && !s.goodEnough(); round++ {
		s.jitter, s.backtracks = min(float64(round), 1), backtracksPerDescent
		if len(s.columns) < fewColumns && round == 0 {
			s.backtracks *= 100
		}
		exhausted := false
		if round%4 == 0 {
			exhausted = s.descend(0)
		} else {
			s.descendNearBest()
		}
		s.restore(&root)
		if !slices.Equal(held[:s.level], s.bestScore[:s.level]) {
			s.improveLevel() // Luck has improved an earlier level, so the floors are too high.
			return
		}
		if exhausted {
			return
		}
	}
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
