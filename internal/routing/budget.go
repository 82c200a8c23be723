package routing

import "time"

// Period is the length of a budget's window. Windows follow the calendar in UTC, and a week starts on Monday.
type Period string

// The periods.
const (
	Day   Period = "day"
	Week  Period = "week"
	Month Period = "month"
)

// Periods lists every period.
var Periods = []Period{Day, Week, Month}

// Start is when the window that holds now began.
func (p Period) Start(now time.Time) time.Time {
	midnight := now.UTC().Truncate(24 * time.Hour)
	switch p {
	case Week:
		return midnight.AddDate(0, 0, -(int(midnight.Weekday())+6)%7)
	case Month:
		return midnight.AddDate(0, 0, 1-midnight.Day())
	default:
		return midnight
	}
}

// End is when the window that holds now gives way to the next.
func (p Period) End(now time.Time) time.Time {
	switch start := p.Start(now); p {
	case Week:
		return start.AddDate(0, 0, 7)
	case Month:
		return start.AddDate(0, 1, 0)
	default:
		return start.AddDate(0, 0, 1)
	}
}

// Budget is what a tenant or a model may spend in each window. The zero value is no budget.
type Budget struct {
	USD float64 `json:"usd"`
	Per Period  `json:"per"`
	// Soft lets requests through after the budget is spent.
	Soft bool `json:"soft,omitempty"`
}

// IsSet reports whether there is a budget.
func (b Budget) IsSet() bool { return b.Per != "" }

// Caps reports whether requests are refused once the budget is spent.
func (b Budget) Caps() bool { return b.IsSet() && !b.Soft }

// Account is whose budget an amount counts against.
type Account string

// TenantAccount is a tenant's.
func TenantAccount(name string) Account { return Account("tenant " + name) }

// ModelAccount is a model's, by its name or pattern in the config.
func ModelAccount(name string) Account { return Account("model " + name) }

// Budgets maps the accounts that have a budget to it.
func (r *Record) Budgets() map[Account]Budget {
	budgets := map[Account]Budget{}
	for name, tenant := range r.Tenants {
		if tenant.Budget.IsSet() {
			budgets[TenantAccount(name)] = tenant.Budget
		}
	}
	for name, model := range r.Models {
		if model.Budget.IsSet() {
			budgets[ModelAccount(name)] = model.Budget
		}
	}
	return budgets
}

// AnyBudget reports whether any tenant or model has a budget.
func (r *Record) AnyBudget() bool { return r.anyBudget }

// Statement is what xds knew of the budgets' spend when it built a record. It spares an extproc the history,
// and tells one that has just started what is spent, even while Redis is down.
type Statement struct {
	At time.Time `json:"at"`
	// Closed is the hour from which replicas still trade their spend among themselves.
	Closed   time.Time           `json:"closed"`
	Balances map[Account]Balance `json:"balances,omitempty"`
}

// Balance is the spend in the window that holds the statement's time, in billionths of a dollar.
type Balance struct {
	// Closed is the part of Total from before the statement's Closed.
	Closed int64 `json:"closed"`
	Total  int64 `json:"total"`
}
