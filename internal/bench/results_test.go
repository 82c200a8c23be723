//go:build bench || chaos || soak

package bench

import (
	"fmt"
	"regexp"
	"slices"
	"time"
)

// results are in order of sending.
type results []result

func (rs results) where(keep func(result) bool) (kept results) {
	for _, r := range rs {
		if keep(r) {
			kept = append(kept, r)
		}
	}
	return kept
}

func (rs results) count(verdicts ...verdict) (count int) {
	for _, r := range rs {
		if slices.Contains(verdicts, r.verdict) {
			count++
		}
	}
	return count
}

// lost counts the requests whose client stayed and got no whole answer.
func (rs results) lost() int { return rs.count(failed, brokeLoudly, brokeSilently) }

func (rs results) sentBetween(from, until time.Time) results {
	index := func(at time.Time) int {
		i, _ := slices.BinarySearchFunc(rs, at, func(r result, at time.Time) int { return r.sent.Compare(at) })
		return i
	}
	return rs[index(from):index(until)]
}

func (rs results) inGroup(group string) results {
	return rs.where(func(r result) bool { return r.group == group })
}

func (rs results) shareOf(backend string) float64 {
	return ratio(len(rs.where(func(r result) bool { return r.backend == backend })), len(rs))
}

// firstToken is a quantile over the requests that got one.
func (rs results) firstToken(q float64) time.Duration {
	var times []time.Duration
	for _, r := range rs {
		if r.firstToken > 0 {
			times = append(times, r.firstToken)
		}
	}
	return quantile(times, q)
}

// varying matches the parts of a message that differ between failures of one kind.
var varying = regexp.MustCompile(`127\.0\.0\.1:\d+|[\d.]+m?s\b`)

// printLosses lists the lost requests by kind, with the times at which the first and last were sent.
func (rs results) printLosses(title string) {
	type kind struct {
		verdict          verdict
		status, attempts int
		backend, message string
	}
	var kinds []kind
	members := map[kind]results{}
	for _, r := range rs.where(func(r result) bool { return r.verdict != succeeded && r.verdict != left }) {
		k := kind{r.verdict, r.status, r.attempts, r.backend, varying.ReplaceAllString(r.message, "…")}
		if members[k] == nil {
			kinds = append(kinds, k)
		}
		members[k] = append(members[k], r)
	}
	if len(kinds) == 0 {
		return
	}
	when := func(r result) string {
		return fmt.Sprintf("%s (%.2f s in)", r.sent.Format("15:04:05.000"), r.sent.Sub(rs[0].sent).Seconds())
	}
	losses := newTable(title, "Requests", "End", "Status", "Attempts", "Backend", "First sent", "Last sent", "First took", "Message")
	for _, k := range kinds {
		first, last := members[k][0], members[k][len(members[k])-1]
		losses.add(len(members[k]), k.verdict, k.status, k.attempts, k.backend, when(first), when(last), first.took, first.message)
	}
	losses.print()
}
