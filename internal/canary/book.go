package canary

import (
	"maps"
	"slices"
	"strings"

	"tradewind/internal/replicated"
)

// A model has two keys, since the last writer of a key wins. With one, a judge that had not yet heard of an abort
// on another replica would undo it by widening the canary.
const (
	orderedPrefix = "ordered:"
	judgedPrefix  = "judged:"
)

// book is the replicated state.
type book map[string]Canary

type changes = replicated.Changes[Canary]

func ordered(c Canary) changes { return changes{orderedPrefix + c.Model: &c} }

func judged(c Canary) changes { return changes{judgedPrefix + c.Model: &c} }

func (b book) latest(model string) (c Canary, found bool) {
	c, found = b[orderedPrefix+model]
	if later, isJudged := b[judgedPrefix+model]; isJudged && c.State == Running && later.ID == c.ID {
		return later, true
	}
	return c, found
}

// all lists each model's latest canary, by name.
func (b book) all() (canaries []Canary) {
	for _, key := range slices.Sorted(maps.Keys(b)) {
		if model, isOrder := strings.CutPrefix(key, orderedPrefix); isOrder {
			c, _ := b.latest(model)
			canaries = append(canaries, c)
		}
	}
	return canaries
}

func (b book) running() []Canary {
	return slices.DeleteFunc(b.all(), func(c Canary) bool { return c.State != Running })
}
