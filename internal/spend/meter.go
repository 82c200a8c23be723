package spend

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"tradewind/internal/routing"
	"tradewind/internal/store"
)

// rememberedBills is how many of the latest bills are known to have been settled.
const rememberedBills = 1 << 14

// Meter is one extproc's spend and its view of the budgets. It is safe for concurrent use, and only Trade does I/O.
type Meter struct {
	clock func() time.Time

	// trading lets one trade through at a time, and guards board and open. It is taken before mu.
	trading sync.Mutex
	board   board
	// open is every writer's spend in the hours that the statement has not closed.
	open ledger

	mu        sync.Mutex
	fleet     string
	statement routing.Statement
	// hour never goes back, even if the clock does.
	hour Hour
	// own is this process's sheets that no keeper has yet saved for good, and retired is the sum of the others.
	own     map[Hour]sheet
	retired sheet

	lastID  uint64
	settled [rememberedBills]uint64

	accounts        map[routing.Account]*account
	tenants, models map[string]*account
	holds           map[uint64]hold
	// periods are those of the budgets. Load replaces the map, and nothing changes it.
	periods map[routing.Period]bool
	// replicas counts this meter and the others that are applying caps.
	replicas int
	beat     uint64
}

// NewMeter returns a meter with no budgets. name must be unique to this run of the process.
func NewMeter(name string, shared store.Store, clock func() time.Time) *Meter {
	return &Meter{
		clock: clock, board: board{store: shared, self: name, members: map[string]*member{}}, open: ledger{},
		own: map[Hour]sheet{}, retired: sheet{}, holds: map[uint64]hold{}, replicas: 1,
		// A random start keeps the replicas' ids apart.
		lastID: rand.Uint64N(1 << 63),
	}
}

// Load takes the budgets and the statement from a routing record.
func (m *Meter) Load(record *routing.Record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now, accounts := m.clock(), map[routing.Account]*account{}
	m.fleet, m.statement, m.tenants, m.models = record.Fleet, record.Statement, map[string]*account{}, map[string]*account{}
	m.periods = map[routing.Period]bool{}
	follow := func(into map[string]*account, name string, id routing.Account, budget routing.Budget) {
		if !budget.IsSet() {
			return
		}
		a := m.accounts[id]
		if a == nil {
			a = &account{id: id}
		}
		a.follow(budget, &m.statement, now)
		accounts[id], into[name], m.periods[budget.Per] = a, a, true
	}
	for name, tenant := range record.Tenants {
		follow(m.tenants, name, routing.TenantAccount(name), tenant.Budget)
	}
	for name, model := range record.Models {
		follow(m.models, name, routing.ModelAccount(name), model.Budget)
	}
	m.accounts = accounts
}

// Charge settles an attempt, and ends its hold on the budgets in the same step. Settling it again does nothing,
// and is reported as repeated.
func (m *Meter) Charge(bill *Bill, ending *Ending) (totals Totals, repeated bool) {
	totals = bill.Settle(ending)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.release(bill.ID)
	// A client can leave just as its reply is settled here, and then the access log reports the attempt too.
	last := &m.settled[bill.ID%rememberedBills]
	if repeated = bill.ID != 0 && *last == bill.ID; repeated || totals[colAttempts] == 0 {
		return totals, repeated
	}
	*last = bill.ID

	now := m.clock()
	m.hour = max(m.hour, HourOf(now))
	current := m.own[m.hour]
	if current == nil {
		current = sheet{}
		m.own[m.hour] = current
	}
	current[bill.Line] = current[bill.Line].plus(totals)
	for _, a := range m.accountsOf(bill.Tenant, bill.Model) {
		if a != nil {
			a.charge(totals.Cost(), now)
		}
	}
	return totals, false
}

func (m *Meter) accountsOf(tenant, model string) [2]*account {
	return [...]*account{m.tenants[tenant], m.models[model]}
}

// Run trades until ctx ends, and once more then. It returns an error if that left spend unshared.
func (m *Meter) Run(ctx context.Context) error {
	// The trade of scores reports an outage, and the next post makes up for any that failed.
	every(ctx, TradeInterval, func() { _ = m.Trade(ctx) })
	return m.trade(ctx, true)
}
