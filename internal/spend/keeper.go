package spend

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"tradewind/internal/routing"
	"tradewind/internal/store"
)

const (
	// Retention is how long spend is kept.
	Retention = 100 * 24 * time.Hour
	// closeAfter is how long past its end an hour is still traded, which allows for clocks that differ.
	closeAfter = 5 * time.Minute
	// foldAfter is how long each writer's sheets are kept apart.
	foldAfter = 48 * time.Hour

	tradesPerCheckpoint = 4
	tradesPerArchive    = 8
	// tradesUntilGone is how long a post that is no longer needed stays on the board.
	tradesUntilGone = 240
)

// KeeperOptions are what a keeper needs.
type KeeperOptions struct {
	// Name must be unique to this run of the process.
	Name  string
	Fleet func() string
	// Folder holds the checkpoints.
	Folder string
	Store  store.Store
	Clock  func() time.Time
	Log    *slog.Logger
}

// Keeper is xds's copy of the whole fleet's spend. It saves it, and puts back what Redis loses. Any number of
// keepers may run; they need no leader, since merging never counts twice. It is safe for concurrent use.
type Keeper struct {
	KeeperOptions
	// restated signals that extprocs need a new statement.
	restated chan struct{}

	// working lets one trade or checkpoint through at a time, and guards the fields up to mu, before which it is taken.
	working sync.Mutex
	board   board
	// saved is this keeper's word to the writers, as of its last checkpoint.
	saved       map[string]Hour
	saveFailing bool

	mu      sync.Mutex
	ledger  ledger
	unsaved map[Hour]bool
	// closed moves only while the store answers, so that no hour is closed before its last spend could be read.
	closed Hour
	// windows spare each statement a pass over the month.
	windows map[routing.Period]*window
}

// window is the spend in the closed hours from first up to end.
type window struct {
	first, end Hour
	spending
}

// OpenKeeper reads the checkpoints, and catches up with the store if that answers.
func OpenKeeper(ctx context.Context, o KeeperOptions) (*Keeper, error) {
	k := &Keeper{
		KeeperOptions: o, restated: make(chan struct{}, 1), board: board{store: o.Store, self: o.Name, members: map[string]*member{}},
		ledger: ledger{}, unsaved: map[Hour]bool{}, closed: HourOf(o.Clock().Add(-closeAfter)), windows: map[routing.Period]*window{},
	}
	if err := k.restore(); err != nil {
		return nil, err
	}
	if k.trade(ctx) {
		k.archive(ctx)
	}
	return k, nil
}

// Restated receives when the closed hours have changed, so that the routing records should be built again.
func (k *Keeper) Restated() <-chan struct{} { return k.restated }

// Run works until ctx ends. Close should follow, once the meters of this process have stopped.
func (k *Keeper) Run(ctx context.Context) {
	trades := 0
	every(ctx, TradeInterval, func() {
		trades++
		shared := k.trade(ctx)
		if trades%tradesPerCheckpoint == 0 {
			k.checkpoint()
		}
		if shared && trades%tradesPerArchive == 0 {
			k.archive(ctx)
		}
	})
}

// Close saves the latest spend.
func (k *Keeper) Close(ctx context.Context) {
	k.trade(ctx)
	k.checkpoint()
}

// Charge books an attempt that this process made itself.
func (k *Keeper) Charge(bill *Bill, ending *Ending) {
	totals := bill.Settle(ending)
	k.mu.Lock()
	defer k.mu.Unlock()
	hour, update := HourOf(k.Clock()), ledger{}
	update.put(hour, k.Name, k.ledger.sheetOf(hour, k.Name).plus(sheet{bill.Line: totals}.pack()))
	k.merge(update)
}

// merge needs mu held.
func (k *Keeper) merge(other ledger) {
	for _, hour := range k.ledger.merge(other) {
		if k.unsaved[hour] = true; hour < k.closed {
			maps.DeleteFunc(k.windows, func(_ routing.Period, w *window) bool { return w.first <= hour && hour < w.end })
			k.restate()
		}
	}
}

func (k *Keeper) restate() {
	select {
	case k.restated <- struct{}{}:
	default:
	}
}

// Statement gives the balances of a record's budgets.
func (k *Keeper) Statement(record *routing.Record) routing.Statement {
	budgets := record.Budgets()
	k.mu.Lock()
	defer k.mu.Unlock()
	now := k.Clock()
	statement := routing.Statement{At: now, Closed: k.closed.Start(), Balances: map[routing.Account]routing.Balance{}}
	open := map[routing.Period]spending{}
	for id, budget := range budgets {
		per := budget.Per
		if _, summed := open[per]; !summed {
			first, end := HourOf(per.Start(now)), HourOf(per.End(now))
			k.moveWindow(per, first, max(first, min(k.closed, end)))
			open[per] = k.ledger.sumInto(newSpending(), max(first, k.closed), end)
		}
		closed := k.windows[per].of(id)
		statement.Balances[id] = routing.Balance{Closed: int64(closed), Total: int64(plus(closed, open[per].of(id)))}
	}
	return statement
}

// moveWindow needs mu held.
func (k *Keeper) moveWindow(per routing.Period, first, end Hour) {
	w := k.windows[per]
	if w == nil || w.first != first || w.end > end {
		w = &window{first, first, newSpending()}
	}
	k.ledger.sumInto(w.spending, w.end, end)
	w.end, k.windows[per] = end, w
}

// trade reports whether the board could be read. The collector reports an outage.
func (k *Keeper) trade(ctx context.Context) (read bool) {
	k.working.Lock()
	defer k.working.Unlock()
	if read, _ = k.board.exchange(ctx, k.Fleet(), k.draft()); !read {
		return false
	}
	k.mu.Lock()
	for _, writer := range k.board.members {
		if writer.silence == 0 {
			k.merge(writer.Pages)
		}
	}
	if closed := HourOf(k.Clock().Add(-closeAfter)); closed > k.closed {
		k.closed = closed
		k.restate()
	}
	k.mu.Unlock()
	k.clearBoard(ctx)
	return true
}

// draft posts the open sheets that their writers do not: this keeper's own, and a dead replica's after a flush.
func (k *Keeper) draft() []byte {
	k.mu.Lock()
	defer k.mu.Unlock()
	own := post{Format: postFormat, Hour: HourOf(k.Clock()), Pages: ledger{}, Saved: k.saved}
	for hour := k.closed; hour <= own.Hour; hour++ {
		if k.ledger[hour] == nil {
			continue
		}
		for writer, s := range k.ledger[hour].Sheets {
			if m := k.board.members[writer]; m == nil || !m.Pages.sheetOf(hour, writer).covers(s) {
				own.Pages.put(hour, writer, s)
			}
		}
	}
	return encode(own)
}

// clearBoard removes the posts that have stopped changing and hold only what is closed and saved. A writer that is
// only idle or cut off loses nothing, since it posts all its sheets again until it hears that they are saved.
func (k *Keeper) clearBoard(ctx context.Context) {
	var gone []string
	k.mu.Lock()
	for name, m := range k.board.members {
		needed := m.silence < tradesUntilGone || m.Hour >= k.closed
		for hour := range m.Pages {
			needed = needed || hour >= k.closed || k.unsaved[hour]
		}
		if !needed {
			gone = append(gone, name)
		}
	}
	k.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, tradeTimeout)
	defer cancel()
	_ = k.Store.Forget(ctx, k.Fleet(), store.SpendBoard, gone...) // The next trade finds them again.
}
