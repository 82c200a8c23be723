package spend

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
	"tradewind/internal/store"
)

// faultyStore can be flushed, cut off, or made to lose its replies.
type faultyStore struct {
	store.Store
	down, losesReplies bool
	// traffic counts the bytes written and read.
	traffic int
}

var errFault = errors.New("no reply")

func (s *faultyStore) Exchange(ctx context.Context, fleet, board, member string, report []byte) (map[string][]byte, error) {
	if s.down {
		return nil, errFault
	}
	all, err := s.Store.Exchange(ctx, fleet, board, member, report)
	if s.losesReplies {
		return nil, errFault
	}
	s.traffic += len(report)
	for _, read := range all {
		s.traffic += len(read)
	}
	return all, err
}

func (s *faultyStore) flush() { s.Store = store.NewMemory() }

type failer interface{ Fatal(args ...any) }

// fleet is meters and keepers on one clock, which moves only when told to. Tenant t has the budget.
type fleet struct {
	t       failer
	now     time.Time
	store   *faultyStore
	budget  routing.Budget
	meters  []*Meter
	keepers []*Keeper
	started int
}

func newFleet(t failer, start string, budget routing.Budget) *fleet {
	now, err := time.Parse(time.DateTime, start)
	if err != nil {
		t.Fatal(err)
	}
	return &fleet{t: t, now: now, store: &faultyStore{Store: store.NewMemory()}, budget: budget}
}

func (f *fleet) clock() time.Time { return f.now }

func (f *fleet) newName() string {
	f.started++
	return fmt.Sprint("process-", f.started)
}

func (f *fleet) record() *routing.Record {
	record := &routing.Record{Fleet: "f", Tenants: map[string]*routing.Tenant{"t": {Budget: f.budget}}}
	if len(f.keepers) > 0 {
		record.Statement = f.keepers[0].Statement(record)
	}
	return record
}

func (f *fleet) addMeter() *Meter {
	m := NewMeter(f.newName(), f.store, f.clock)
	m.Load(f.record())
	_ = m.Trade(context.Background())
	f.meters = append(f.meters, m)
	return m
}

func (f *fleet) addKeeper(folder string) *Keeper {
	k, err := OpenKeeper(context.Background(), KeeperOptions{
		Name: f.newName(), Fleet: func() string { return "f" }, Folder: folder, Store: f.store, Clock: f.clock, Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		f.t.Fatal(err)
	}
	f.keepers = append(f.keepers, k)
	return k
}

// trade lets time pass for that many trades, in each of which every part does all its work.
func (f *fleet) trade(times int) {
	for range times {
		f.now = f.now.Add(TradeInterval)
		for _, m := range f.meters {
			_ = m.Trade(context.Background())
		}
		for _, k := range f.keepers {
			k.trade(context.Background())
			k.checkpoint()
			k.archive(context.Background())
			select {
			case <-k.Restated():
				for _, m := range f.meters {
					m.Load(f.record())
				}
			default:
			}
		}
	}
}

func (f *fleet) skip(by time.Duration) {
	f.now = f.now.Add(by)
	f.trade(3)
}

func billOf(usd float64) *Bill {
	return &Bill{Tenant: "t", Backend: "b", Model: "m", Price: routing.Price{Request: usd}}
}

var answered = &Ending{Status: 200, Usage: llm.Usage{Input: 1, Output: 1}}

// request returns the status that a client would get.
func request(m *Meter, usd float64) int {
	bill := billOf(usd)
	if refusal := m.Admit(bill); refusal != nil {
		return refusal.Status
	}
	m.Charge(bill, answered)
	return 200
}

func totalOf(k *Keeper) float64 {
	report, _ := k.Cost(context.Background(), Query{}) // One row is never too many.
	return report.Total.USD
}
