package config

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"time"

	"tradewind/internal/routing"
)

// Rates are the prices that are written in one place, in USD. Nil is unstated, which differs from 0.
type Rates struct {
	Input, Cached, CacheWrite, Output, Request, Transfer *float64
}

// over prefers r's rates to base's, one by one.
func (r Rates) over(base Rates) Rates {
	return Rates{
		Input: cmp.Or(r.Input, base.Input), Cached: cmp.Or(r.Cached, base.Cached), CacheWrite: cmp.Or(r.CacheWrite, base.CacheWrite),
		Output: cmp.Or(r.Output, base.Output), Request: cmp.Or(r.Request, base.Request), Transfer: cmp.Or(r.Transfer, base.Transfer),
	}
}

// Tariff is a price as it is written on a target or in a price list.
type Tariff struct {
	Rates
	ColdStart *ColdStart
	Hours     []TimedRates
}

// ColdStart is a fee for the first request after a target has been idle.
type ColdStart struct {
	USD   float64
	After time.Duration
}

// TimedRates replace a tariff's for a part of each day.
type TimedRates struct {
	Rates
	Hours routing.Hours
}

// Over prefers what t states to what base does, field by field.
func (t Tariff) Over(base Tariff) Tariff {
	t.Rates, t.ColdStart = t.over(base.Rates), cmp.Or(t.ColdStart, base.ColdStart)
	if t.Hours == nil {
		t.Hours = base.Hours
	}
	return t
}

// Resolve fills in what is unstated.
func (t Tariff) Resolve() (usual routing.Price, timed []routing.TimedPrice) {
	for _, h := range t.Hours {
		timed = append(timed, routing.TimedPrice{Hours: h.Hours, Price: t.priceOf(h.over(t.Rates))})
	}
	return t.priceOf(t.Rates), timed
}

func (t Tariff) priceOf(r Rates) routing.Price {
	first := func(rates ...*float64) float64 { return *cmp.Or(cmp.Or(rates...), new(0.0)) }
	cold := cmp.Or(t.ColdStart, &ColdStart{})
	return routing.Price{
		Input: first(r.Input), Cached: first(r.Cached, r.Input), CacheWrite: first(r.CacheWrite, r.Input), Output: first(r.Output),
		Request: first(r.Request), Transfer: first(r.Transfer), ColdStart: cold.USD, ColdAfter: cold.After,
	}
}

func rateFields[T any](rates func(*T) *Rates) []field[T] {
	rate := pointerTo(dollarsKind)
	return []field[T]{
		optional("input", "US dollars per million input tokens.", rate, func(t *T) **float64 { return &rates(t).Input }),
		optional("cached", "US dollars per million input tokens read from the backend's cache. Unset, it is input.",
			rate, func(t *T) **float64 { return &rates(t).Cached }),
		optional("cache_write", "US dollars per million input tokens written to the backend's cache. Unset, it is input.",
			rate, func(t *T) **float64 { return &rates(t).CacheWrite }),
		optional("output", "US dollars per million output tokens.", rate, func(t *T) **float64 { return &rates(t).Output }),
		optional("request", "US dollars per request.", rate, func(t *T) **float64 { return &rates(t).Request }),
		optional("transfer", "US dollars per GB sent and received, when the backend's region is not the gateway's.",
			rate, func(t *T) **float64 { return &rates(t).Transfer }),
	}
}

var tariffKind = object("price", append(rateFields(func(t *Tariff) *Rates { return &t.Rates }),
	optional("cold_start", "A fee for the first request after the target has been idle.",
		pointerTo(coldStartKind), func(t *Tariff) **ColdStart { return &t.ColdStart }),
	optional("hours", "Other prices for parts of each day, as in [{utc: 22:00-06:00, input: 0.1}].",
		listOf(timedRatesKind).then(checkHoursApart), func(t *Tariff) *[]TimedRates { return &t.Hours }),
)...)

var coldStartKind = object("cold_start",
	required("usd", "US dollars for each cold start.", dollarsKind, func(c *ColdStart) *float64 { return &c.USD }),
	required("after", "How long the target is idle before it goes cold.", durationKind, func(c *ColdStart) *time.Duration { return &c.After }),
)

var timedRatesKind = object("hours", append(rateFields(func(t *TimedRates) *Rates { return &t.Rates }),
	required("utc", "The part of the day, in UTC, as in 22:00-06:00.",
		scalar("two times of day in UTC on the 24-hour clock, such as 22:00-06:00", ofType("string"), parseHours),
		func(t *TimedRates) *routing.Hours { return &t.Hours }),
)...)

var hoursForm = regexp.MustCompile(`^(\d\d?):([0-5]\d)\s*[-–]\s*(\d\d?):([0-5]\d)$`)

func parseHours(text string) (routing.Hours, error) {
	const day = 24 * time.Hour
	parts := hoursForm.FindStringSubmatch(text)
	if parts == nil {
		return routing.Hours{}, errExpected
	}
	sinceMidnight := func(hours, minutes string) time.Duration {
		h, _ := strconv.Atoi(hours)
		m, _ := strconv.Atoi(minutes)
		return time.Duration(h)*time.Hour + time.Duration(m)*time.Minute
	}
	switch from, to := sinceMidnight(parts[1], parts[2]), sinceMidnight(parts[3], parts[4]); {
	case from >= day || to > day:
		return routing.Hours{}, errExpected
	case from == to:
		return routing.Hours{}, errors.New("it starts and ends at the same time; for the whole day, write the prices outside hours")
	default:
		return routing.Hours{From: from, To: to % day}, nil
	}
}

func checkHoursApart(v *value, list *[]TimedRates) {
	if v.broken {
		return
	}
	for i, later := range *list {
		overlaps := func(t TimedRates) bool {
			return t.Hours.Contains(later.Hours.From) || later.Hours.Contains(t.Hours.From)
		}
		if at := slices.IndexFunc((*list)[:i], overlaps); at >= 0 {
			v.children[i].failf("these hours overlap those on line %d; give each time of day one price", v.children[at].at.Line)
		}
	}
}
