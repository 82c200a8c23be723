// Package spend meters what requests cost, shares that between replicas, keeps its history and applies budgets.
//
// Each process writes only its own sheets, one for each hour, whose totals only grow. Copies of a sheet merge by
// taking the greater of each total, so a write can be repeated, delayed or restored from anywhere and never counts twice.
package spend

import (
	"errors"
	"math"
	"strings"
	"time"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
)

// Amount is money in billionths of a US dollar, so that sums are exact in any order.
type Amount int64

const dollar = 1e9

// Dollars converts from USD, up to a bound that leaves room to add amounts.
func Dollars(usd float64) Amount { return Amount(math.Round(min(max(usd, 0), 1e9) * dollar)) }

// USD converts to dollars.
func (a Amount) USD() float64 { return float64(a) / dollar }

// plus stops at the greatest value, where a backend's absurd counts would otherwise wrap a total around.
func plus[N ~int64](a, b N) N { return a + min(b, math.MaxInt64-a) }

// Hour counts hours since the Unix epoch.
type Hour int64

// HourOf is the hour that holds t.
func HourOf(t time.Time) Hour { return Hour(t.Unix() / 3600) }

// Start is when the hour begins, in UTC.
func (h Hour) Start() time.Time { return time.Unix(int64(h)*3600, 0).UTC() }

// ProbesTenant stands in the tenant's place for paid probes. No tenant can have this name.
const ProbesTenant = "(probes)"

// Line is what spend is kept by. Every part comes from the config, so no client can add a line.
type Line struct {
	// Tenant is empty on a gateway without tenants. Model is a name or a pattern.
	Tenant, Backend, Model string
}

// LineOf is the line of a tenant's attempt on a target.
func LineOf(tenant string, target *routing.Target) Line {
	return Line{Tenant: tenant, Backend: target.BackendName, Model: string(target.Model.Name)}
}

// appendLine puts the model last, since only its name may hold a space.
func (l Line) appendLine(text []byte) []byte {
	text = append(append(text, l.Tenant...), ' ')
	return append(append(append(text, l.Backend...), ' '), l.Model...)
}

// UnmarshalText is the reverse of appendLine.
func (l *Line) UnmarshalText(text []byte) error {
	parts := strings.SplitN(string(text), " ", 3)
	if len(parts) != 3 {
		return errors.New("a line of spend needs a tenant, a backend and a model")
	}
	l.Tenant, l.Backend, l.Model = parts[0], parts[1], parts[2]
	return nil
}

// The columns of Totals. Checkpoints hold them in this order.
const (
	colAttempts = iota
	colEstimatedAttempts
	colInput
	colCached
	colCacheWrite
	colOutput
	colCost
	colEstimatedCost
	numColumns
)

// Totals are the sums of one line.
type Totals [numColumns]int64

// Cost includes EstimatedCost.
func (t Totals) Cost() Amount { return Amount(t[colCost]) }

// EstimatedCost is that of the attempts whose usage was not reported in full.
func (t Totals) EstimatedCost() Amount { return Amount(t[colEstimatedCost]) }

// Usage is the tokens, and whether any attempt's were estimated.
func (t Totals) Usage() (usage llm.Usage, estimated bool) {
	return llm.Usage{Input: t[colInput], Cached: t[colCached], CacheWrite: t[colCacheWrite], Output: t[colOutput]}, t[colEstimatedAttempts] > 0
}

func (t Totals) plus(other Totals) Totals {
	for i := range t {
		t[i] = plus(t[i], other[i])
	}
	return t
}

func (t Totals) atLeast(other Totals) Totals {
	for i := range t {
		t[i] = max(t[i], other[i])
	}
	return t
}

// sheet is totals by line, most often one writer's in one hour.
type sheet map[Line]Totals

func (s sheet) add(other sheet) {
	for line, totals := range other {
		s[line] = s[line].plus(totals)
	}
}

// amounts is money by account.
type amounts map[routing.Account]Amount

func (a amounts) add(other amounts) {
	for account, amount := range other {
		a[account] = plus(a[account], max(amount, 0))
	}
}

// spending is what each tenant and each model has spent, by name.
type spending struct{ tenants, models map[string]Amount }

func newSpending() spending { return spending{map[string]Amount{}, map[string]Amount{}} }

func (s spending) add(rows packed) {
	for line, totals := range rows.rows {
		s.tenants[line.Tenant] = plus(s.tenants[line.Tenant], totals.Cost())
		s.models[line.Model] = plus(s.models[line.Model], totals.Cost())
	}
}

func (s spending) of(account routing.Account) Amount {
	if model, isModel := strings.CutPrefix(string(account), string(routing.ModelAccount(""))); isModel {
		return s.models[model]
	}
	return s.tenants[strings.TrimPrefix(string(account), string(routing.TenantAccount("")))]
}
