package spend

import (
	"cmp"
	"context"
	"fmt"
	"maps"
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

// mostRows keeps an answer within the memory of xds and the patience of the command.
const mostRows = 500_000

// group is the spend of the lines that are the same in what was asked for, within the day or hour from start.
type group struct {
	start  Hour
	line   Line
	totals Totals
}

// Cost first reads the latest spend from the store. Its only error is a query that asks for too much.
func (k *Keeper) Cost(ctx context.Context, q Query) (Report, error) {
	first := max(HourOf(q.Since), k.firstKept())
	report := Report{Since: first.Start(), By: append([]string{}, q.By...)}
	if !k.trade(ctx) {
		report.Warning = "Redis can't be reached, so the latest spend is missing."
	}
	groups, err := grouped(k.hoursFrom(first), q.By)
	slices.SortFunc(groups, func(a, b *group) int {
		if order := cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.totals.Cost(), a.totals.Cost())); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.line.Tenant, b.line.Tenant), a.line.compare(b.line))
	})
	var total Totals
	report.Rows = make([]Row, len(groups))
	for i, g := range groups {
		report.Rows[i], total = rowOf(g.totals), total.plus(g.totals)
		report.Rows[i].Group = make(map[string]string, len(q.By))
		for _, name := range q.By {
			report.Rows[i].Group[name] = g.valueOf(name)
		}
	}
	report.Total = rowOf(total)
	return report, err
}

func (g *group) valueOf(dimension string) string {
	switch dimension {
	case "tenant":
		return g.line.Tenant
	case "model":
		return g.line.Model
	case "backend":
		return g.line.Backend
	case "day":
		return g.start.date()
	}
	return g.start.Start().Format("2006-01-02T15:04Z")
}

func (k *Keeper) hoursFrom(first Hour) map[Hour]packed {
	k.mu.Lock()
	defer k.mu.Unlock()
	hours := map[Hour]packed{}
	for hour, p := range k.ledger {
		if hour >= first {
			hours[hour] = p.total()
		}
	}
	return hours
}

func grouped(hours map[Hour]packed, by []string) (groups []*group, err error) {
	byTenant, byModel, byBackend := slices.Contains(by, "tenant"), slices.Contains(by, "model"), slices.Contains(by, "backend")
	var start Hour
	current := map[Line]*group{}
	for _, hour := range slices.Sorted(maps.Keys(hours)) {
		before := start
		if slices.Contains(by, "hour") {
			start = hour
		} else if slices.Contains(by, "day") {
			start = hour.day()
		}
		if start != before {
			clear(current)
		}
		var g *group
		for line, totals := range hours[hour].rows {
			line = Line{Tenant: only(line.Tenant, byTenant), Backend: only(line.Backend, byBackend), Model: only(line.Model, byModel)}
			if g == nil || g.line != line {
				g = current[line]
			}
			if g == nil {
				g = &group{start: start, line: line}
				current[line], groups = g, append(groups, g)
			}
			g.totals = g.totals.plus(*totals)
		}
		if len(groups) > mostRows {
			return nil, fmt.Errorf("the answer would have over %d rows; group by less, or count from a later time", mostRows)
		}
	}
	return groups, nil
}

func only(name string, wanted bool) string {
	if wanted {
		return name
	}
	return ""
}
