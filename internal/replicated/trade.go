package replicated

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Each trade carries the whole map, so one of over tradeSize bytes is traded less often, down to slowestTrade.
	tradeInterval = 200 * time.Millisecond
	tradeSize     = 64 << 10
	slowestTrade  = time.Second
	// tradeTimeout allows for a Redis on another continent.
	tradeTimeout = time.Second
	// memberLifetime is when a silent replica's report is removed. By then its entries are in this replica's.
	memberLifetime = 30 * time.Second
)

type report[V any] struct {
	Format int `json:"format"`
	// Sequence grows with each report, which shows that its replica is alive.
	Sequence uint64     `json:"sequence"`
	Entries  entries[V] `json:"entries"`
}

// board is what a map remembers of its trades.
type board struct {
	// publishing keeps an older report from overtaking a newer one.
	publishing sync.Mutex
	sequence   uint64
	members    map[string]member
	// size is that of the latest report.
	size atomic.Int64
}

type member struct {
	sequence uint64
	heard    time.Time
}

// Run trades with the other replicas until ctx ends.
func (m *Map[V]) Run(ctx context.Context) {
	for ticks := time.NewTicker(tradeInterval); ; {
		select {
		case <-ticks.C:
			ticks.Reset(min(tradeInterval*time.Duration(1+m.board.size.Load()/tradeSize), slowestTrade))
			_ = m.Trade(ctx) // Outages of the store are logged by the collector, and shown by status.
		case <-ctx.Done():
			return
		}
	}
}

// Tell publishes the map now. It returns a warning for the operator if the other replicas can't learn of it yet.
func (m *Map[V]) Tell(ctx context.Context) (warning string) {
	if m.replica.Isolated {
		return "other xds replicas, if there are any, were not told, because the config names no redis"
	}
	if err := m.Trade(ctx); err != nil {
		return fmt.Sprintf("other xds replicas could not be told yet, and will be when Redis is back (%v)", err)
	}
	return ""
}

// Trade publishes the map and takes in the other replicas' changes.
func (m *Map[V]) Trade(ctx context.Context) error {
	m.board.publishing.Lock()
	defer m.board.publishing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, tradeTimeout)
	defer cancel()
	current, _ := m.current()
	m.board.sequence++
	own, err := json.Marshal(report[V]{m.file.Format, m.board.sequence, current})
	if err != nil {
		return err
	}
	m.board.size.Store(int64(len(own)))
	fleet := m.replica.Fleet()
	reports, err := m.replica.Store.Exchange(ctx, fleet, m.name, m.replica.Name, own)
	delete(reports, m.replica.Name)
	if gone := m.absorb(reports); err == nil && len(gone) > 0 {
		_ = m.replica.Store.Forget(ctx, fleet, m.name, gone...) // What is left is found silent again.
	}
	return err
}

// absorb returns the members whose reports are of no more use.
func (m *Map[V]) absorb(reports map[string][]byte) (gone []string) {
	var others []entries[V]
	members := make(map[string]member, len(reports))
	for name, encoded := range reports {
		var theirs report[V]
		// Another release's report is left for the replicas that can read it.
		if json.Unmarshal(encoded, &theirs) != nil || theirs.Format != m.file.Format {
			continue
		}
		others = append(others, theirs.Entries)
		known, seen := m.board.members[name]
		if !seen || known.sequence != theirs.Sequence {
			known = member{theirs.Sequence, time.Now()}
		}
		if members[name] = known; time.Since(known.heard) > memberLifetime {
			gone = append(gone, name)
		}
	}
	m.board.members = members
	m.merge(others)
	return gone
}
