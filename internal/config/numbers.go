package config

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/invopop/jsonschema"
)

const (
	maxDuration = 24 * time.Hour
	// maxAmount is far above any real price or weight, and keeps their sums and products finite.
	maxAmount = 1e6
)

// numeric refuses commas, since 1,500 is one and a half in half of the world.
func numeric[T any](want string, schema jsonschema.Schema, parse func(string) (T, error)) kind[T] {
	return scalar(want, schema, func(text string) (got T, err error) {
		if numberWithComma.MatchString(text) {
			return got, fmt.Errorf("the comma in %s is ambiguous; write decimals with a point (0.15) and thousands with no separator (1500)", quote(text))
		}
		return parse(text)
	})
}

func integer(low, high int) kind[int] {
	want := fmt.Sprintf("a whole number from %d to %d", low, high)
	return numeric(want, between("integer", float64(low), float64(high)), func(text string) (int, error) {
		// Some tools write 3 as 3.0. Only that form is taken: 3.000 may mean three thousand.
		n, err := strconv.Atoi(strings.TrimSuffix(text, ".0"))
		if err != nil || n < low || n > high {
			return 0, errExpected
		}
		return n, nil
	})
}

func numberUpTo(high float64) kind[float64] {
	return numeric("a number from 0 to "+plainNumber(high), between("number", 0, high), func(text string) (float64, error) {
		return parseUpTo(text, high)
	})
}

var dollarsKind = numeric("US dollars from 0 to "+plainNumber(maxAmount)+", such as 0.15",
	anyOf(between("number", 0, maxAmount), jsonschema.Schema{Type: "string", Pattern: `^\$`}),
	func(text string) (float64, error) {
		return parseUpTo(strings.TrimSpace(strings.TrimPrefix(text, "$")), maxAmount)
	})

func parseUpTo(text string, high float64) (float64, error) {
	if n, err := strconv.ParseFloat(text, 64); err == nil && n >= 0 && n <= high {
		return n, nil
	}
	return 0, errExpected
}

func plainNumber(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

func byteSize(low, high uint64) kind[int64] {
	want := fmt.Sprintf("a size from %s to %s, such as 32MiB", humanize.IBytes(low), humanize.IBytes(high))
	schema := anyOf(between("integer", float64(low), float64(high)), ofType("string"))
	return numeric(want, schema, func(text string) (int64, error) {
		n, err := humanize.ParseBytes(text)
		if err != nil || n < low || n > high {
			return 0, errExpected
		}
		return int64(n), nil //nolint:gosec // At most high.
	})
}

var (
	durationKind = numeric("a duration above zero and up to 24h, such as 500ms, 30s or 5m", ofType("string"), parseDuration)

	unitWord  = regexp.MustCompile(`\s*[a-z]+\s*`)
	unitNames = map[string]string{
		"msec": "ms", "millisecond": "ms", "milliseconds": "ms",
		"sec": "s", "secs": "s", "second": "s", "seconds": "s",
		"min": "m", "mins": "m", "minute": "m", "minutes": "m",
		"hr": "h", "hrs": "h", "hour": "h", "hours": "h",
	}
)

func parseDuration(text string) (time.Duration, error) {
	if n, err := parseUpTo(text, maxAmount); err == nil && n > 0 {
		return 0, errors.New("a number with no unit is ambiguous; write " + plainNumber(n) + "s or " + plainNumber(n) + "ms")
	}
	d, err := time.ParseDuration(unitWord.ReplaceAllStringFunc(strings.ToLower(text), func(word string) string {
		word = strings.TrimSpace(word)
		if unit, found := unitNames[word]; found {
			return unit
		}
		return word
	}))
	if err != nil || d <= 0 || d > maxDuration {
		return 0, errExpected
	}
	return d, nil
}
