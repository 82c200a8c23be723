package canary

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"tradewind/internal/routing"
	"tradewind/internal/store"
)

const (
	// board holds each extproc's tallies. Its name changes with their format.
	board = "canary-tallies"
	// beat is how often the tallies are posted and judged.
	beat = 500 * time.Millisecond
	// storeTimeout allows for a Redis on another continent.
	storeTimeout = time.Second
)

// tallies is one extproc's report.
type tallies map[round]*tally

// Result is how a request ended for its caller.
type Result struct {
	Failed, Stream bool
	// Waited runs from the request's arrival to its first token or its plain reply, or until its caller left.
	Waited time.Duration
}

// Counter keeps one extproc's tallies. It is safe for concurrent use.
type Counter struct {
	mu      sync.Mutex
	fleet   string
	running tallies
}

// Load starts counting the steps that a record has, and forgets the others.
func (c *Counter) Load(record *routing.Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	running := tallies{}
	for _, model := range record.Models {
		if model.Trial == nil {
			continue
		}
		r := roundOf(model.Trial)
		if running[r] = c.running[r]; running[r] == nil {
			running[r] = new(tally)
		}
	}
	c.fleet, c.running = record.Fleet, running
}

// Charge adds the cost of an attempt, in USD.
func (c *Counter) Charge(mark Mark, cost float64) { c.count(mark, func(g *group) { g.Cost += cost }) }

// Finish counts a request, after its last attempt.
func (c *Counter) Finish(mark Mark, result Result) {
	c.count(mark, func(g *group) {
		g.Requests++
		switch bucket := int(positionOf(result.Waited)); {
		case result.Failed:
			g.Errors++
		case result.Stream:
			g.Waits[firstToken].add(bucket, 1)
		default:
			g.Waits[plainReply].add(bucket, 1)
		}
	})
}

func (c *Counter) count(mark Mark, note func(*group)) {
	if mark == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.running[mark.round()]; t != nil {
		note(mark.groupIn(t))
	}
}

// Run posts the tallies as member, for as long as there are any, until ctx ends.
func (c *Counter) Run(ctx context.Context, shared store.Store, member string) {
	for ticks := time.Tick(beat); ; {
		select {
		case <-ticks:
			_ = c.post(ctx, shared, member) // The trade of scores reports an outage, and the next post makes up for this one.
		case <-ctx.Done():
			return
		}
	}
}

func (c *Counter) post(ctx context.Context, shared store.Store, member string) error {
	fleet, own := c.snapshot()
	if len(own) == 0 {
		return nil
	}
	report, err := json.Marshal(own)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	_, err = shared.Exchange(ctx, fleet, board, member, report)
	return err
}

// snapshot spares requests the wait for the encoding.
func (c *Counter) snapshot() (fleet string, own tallies) {
	c.mu.Lock()
	defer c.mu.Unlock()
	own = tallies{}
	for r, t := range c.running {
		own[r] = new(tally)
		own[r].add(t)
	}
	return c.fleet, own
}

// gather adds up what the extprocs have posted for the canaries that are running, including those that have since
// stopped. idle lists the members that have nothing to say about any.
func gather(ctx context.Context, shared store.Store, fleet string, running []Canary) (sums tallies, idle []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	reports, err := shared.Exchange(ctx, fleet, board, "", nil)
	sums = tallies{}
	for _, c := range running {
		sums[c.round()] = new(tally)
	}
	for member, report := range reports {
		var theirs tallies
		counted := false
		if json.Unmarshal(report, &theirs) == nil {
			for r, t := range theirs {
				if sum := sums[r]; sum != nil && t != nil {
					sum.add(t)
					counted = true
				}
			}
		}
		if !counted {
			idle = append(idle, member)
		}
	}
	return sums, idle, err
}
