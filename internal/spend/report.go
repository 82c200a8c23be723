package spend

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Dimensions are what a report can be grouped by.
var Dimensions = []string{"tenant", "model", "backend", "day", "hour"}

// What a query asks for unless it says otherwise.
const (
	DefaultBy    = "tenant,model,backend"
	DefaultSince = "24h"
)

// Query asks for the spend from the hour that holds Since until now.
type Query struct {
	By    []string
	Since time.Time
}

// ParseQuery reads by, as dimensions separated by commas, and since, as a length of time, a date or an instant.
func ParseQuery(asked url.Values, now time.Time) (q Query, err error) {
	by, since := DefaultBy, cmp.Or(asked.Get("since"), DefaultSince)
	if asked.Has("by") {
		by = asked.Get("by")
	}
	for name := range strings.FieldsFuncSeq(strings.ToLower(by), func(c rune) bool { return c == ',' || c == ' ' }) {
		if !slices.Contains(Dimensions, name) {
			return q, fmt.Errorf("spend can't be grouped by %q; use any of %s", name, strings.Join(Dimensions, ", "))
		}
		if !slices.Contains(q.By, name) {
			q.By = append(q.By, name)
		}
	}
	q.Since, err = parseSince(strings.TrimSpace(since), now)
	if err == nil && q.Since.After(now) {
		err = fmt.Errorf("since is %q, which is in the future", since)
	}
	return q, err
}

func parseSince(text string, now time.Time) (time.Time, error) {
	if length, err := time.ParseDuration(text); err == nil {
		return now.Add(-length), nil
	}
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(count, 10, 16); err == nil {
			return now.UTC().AddDate(0, 0, -int(days)), nil
		}
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if start, err := time.Parse(layout, text); err == nil {
			return start, nil
		}
	}
	return time.Time{}, fmt.Errorf("since is %q; write a length such as 24h or 30d, or a UTC date such as 2026-12-31", text)
}

// Report is spend in groups, dearest first within each day or hour.
type Report struct {
	// Since is the start of the first hour that is counted.
	Since time.Time `json:"since"`
	By    []string  `json:"by"`
	Rows  []Row     `json:"rows"`
	Total Row       `json:"total"`
	// Warning says why the report may be incomplete.
	Warning string `json:"warning,omitempty"`
}

// Row is one group's spend. InputTokens includes the cached ones and those written to a cache.
type Row struct {
	// Group has a value for each dimension of the report.
	Group             map[string]string `json:"group,omitempty"`
	Attempts          int64             `json:"attempts"`
	EstimatedAttempts int64             `json:"estimated_attempts"`
	InputTokens       int64             `json:"input_tokens"`
	CachedTokens      int64             `json:"cached_tokens"`
	CacheWriteTokens  int64             `json:"cache_write_tokens"`
	OutputTokens      int64             `json:"output_tokens"`
	USD               float64           `json:"usd"`
	EstimatedUSD      float64           `json:"estimated_usd"`
}

func rowOf(t Totals) Row {
	return Row{
		Attempts: t[colAttempts], EstimatedAttempts: t[colEstimatedAttempts], InputTokens: t[colInput], CachedTokens: t[colCached],
		CacheWriteTokens: t[colCacheWrite], OutputTokens: t[colOutput], USD: t.Cost().USD(), EstimatedUSD: t.EstimatedCost().USD(),
	}
}

// group has a value for each of Dimensions, which is empty for those that were not asked for.
type group [5]string

// Report first reads the latest spend from the store.
func (k *Keeper) Report(ctx context.Context, q Query) Report {
	first := max(HourOf(q.Since), k.firstKept())
	report := Report{Since: first.Start(), By: append([]string{}, q.By...), Rows: []Row{}}
	if !k.trade(ctx) {
		report.Warning = "Redis can't be reached, so the latest spend is missing."
	}
	var total Totals
	groups := k.grouped(first, q.By)
	order := make([]group, 0, len(groups))
	for g, totals := range groups {
		order, total = append(order, g), total.plus(totals)
	}
	slices.SortFunc(order, func(a, b group) int {
		return cmp.Or(slices.Compare(a[3:], b[3:]), cmp.Compare(groups[b].Cost(), groups[a].Cost()), slices.Compare(a[:], b[:]))
	})
	for _, g := range order {
		row := rowOf(groups[g])
		row.Group = map[string]string{}
		for _, name := range q.By {
			row.Group[name] = g[slices.Index(Dimensions, name)]
		}
		report.Rows = append(report.Rows, row)
	}
	report.Total = rowOf(total)
	return report
}

func (k *Keeper) grouped(first Hour, by []string) map[group]Totals {
	k.mu.Lock()
	defer k.mu.Unlock()
	groups := map[group]Totals{}
	for hour, p := range k.ledger {
		if hour < first {
			continue
		}
		date, instant := hour.date(), hour.Start().Format("2006-01-02T15:04Z")
		for line, totals := range p.total() {
			g := group{line.Tenant, line.Model, line.Backend, date, instant}
			for i, name := range Dimensions {
				if !slices.Contains(by, name) {
					g[i] = ""
				}
			}
			groups[g] = groups[g].plus(totals)
		}
	}
	return groups
}
