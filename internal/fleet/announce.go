package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"tradewind/internal/events"
)

// announce tells of the difference between two states, so that every xds replica has the same story.
func (k *Keeper) announce(before, after state) {
	for _, name := range keysOfBoth(before, after) {
		was, is := before[name], after[name]
		if reflect.DeepEqual(was, is) {
			continue
		}
		if layout(was) != layout(is) {
			k.tell(events.Plan, false, fmt.Sprintf("The plan for %s is now %s.", name, layout(is)))
		}
		if is.Shortfall != nil && !reflect.DeepEqual(was.Shortfall, is.Shortfall) {
			k.tell(events.Plan, true, is.Shortfall.String()+".")
		}
		for _, pool := range keysOfBoth(was.Shards, is.Shards) {
			k.announceShard(cmp.Or(was.Shards[pool], &shard{}), cmp.Or(is.Shards[pool], &shard{}))
		}
	}
}

func keysOfBoth[M ~map[string]V, V any](a, b M) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

func layout(d deployment) string {
	var parts []string
	for _, s := range inOrder(d.Shards) {
		if s.Planned > 0 {
			parts = append(parts, fmt.Sprintf("%d in %s", s.Planned, s.Pool))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "no replicas")
}

// news is what happened to some replicas of a shard.
type news struct {
	what, why string
	warning   bool
}

func (k *Keeper) announceShard(was, is *shard) {
	before, counts := map[string]replica{}, map[news]int{}
	for _, r := range was.Replicas {
		before[r.Name] = r
	}
	// Reasons that differ only in the replica's address are told as one. first has such a reason as it was given.
	var order []news
	first := map[news]string{}
	note := func(n news, address string) {
		given := n.why
		if rest, named := strings.CutPrefix(n.why, address+" "); named {
			n.why = "each " + rest
		}
		if counts[n]++; counts[n] == 1 {
			order, first[n] = append(order, n), given
		}
	}
	for _, r := range is.Replicas {
		old := before[r.Name]
		// Nothing comes back from stopping, so this is a new replica with the name of one that is gone.
		if !old.in(Stopping) || r.in(Stopping) {
			delete(before, r.Name)
		}
		switch {
		case r.in(Stopping) && r.Problem != "" && (old.Problem == "" || !old.in(Stopping)):
			note(news{"failing to stop, and may still be paid for", r.Problem, true}, r.Address)
		case r.Phase != old.Phase:
			note(news{string(r.Phase), r.Reason, r.in(Failing, Lost) || r.in(Stopping) && !old.in(Draining, Lost)}, r.Address)
		}
	}
	for _, r := range inOrder(before) {
		if was.Driver.Name() != "manual" {
			note(news{what: "gone"}, r.Address)
		} else if r.Address != "" {
			note(news{"no longer in use", "stop " + r.Address + " yourself", true}, r.Address)
		}
	}
	named := is
	if is.Pool == "" {
		named = was
	}
	for _, n := range order {
		why := n.why
		if counts[n] == 1 {
			why = first[n]
		}
		message := fmt.Sprintf("%s of %s in %s %s %s: %s", english.Plural(counts[n], "replica", ""), named.Deployment, named.Pool,
			english.PluralWord(counts[n], "is", "are"), n.what, why)
		k.tell(events.Pool, n.warning, strings.TrimSuffix(message, ": ")+".")
	}
	if is.Ban.InForce && !was.Ban.InForce {
		k.tell(events.Pool, true, fmt.Sprintf("No replica of %s is added to %s for a while: %s.", is.Deployment, is.Pool, is.Ban.Reason))
	}
}
