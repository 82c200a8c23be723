package llm

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// MaxWait caps the wait that a backend asks for. A daily limit would otherwise hide it for hours.
const MaxWait = 5 * time.Minute

// WaitHeaderPrefixes start the name of each reply header that Wait reads.
var WaitHeaderPrefixes = []string{"retry-after", "x-ratelimit-", "x-tokenlimit-", "anthropic-ratelimit-"}

var retryDelay = regexp.MustCompile(`"retryDelay"\s*:\s*"([0-9.]+s)"`)

// Wait finds how long a backend asked us to stay away, or zero if it did not say. Header names are in lower case.
func Wait(headers map[string]string, body []byte, now time.Time) time.Duration {
	wait := parseWait(headers["retry-after-ms"], time.Millisecond, now)
	if wait <= 0 {
		wait = parseWait(headers["retry-after"], time.Second, now)
	}
	if wait <= 0 {
		wait = exhaustedLimitReset(headers, now)
	}
	if match := retryDelay.FindSubmatch(body); wait <= 0 && match != nil {
		wait = parseWait(string(match[1]), time.Second, now)
	}
	return min(max(wait, 0), MaxWait)
}

// exhaustedLimitReset ignores limits that still have room: their resets say when they will be full again.
func exhaustedLimitReset(headers map[string]string, now time.Time) time.Duration {
	var longest time.Duration
	for name, value := range headers {
		if !strings.Contains(name, "reset") {
			continue
		}
		if remaining := headers[strings.Replace(name, "reset", "remaining", 1)]; remaining == "0" || remaining == "" {
			longest = max(longest, parseWait(value, time.Second, now))
		}
	}
	return longest
}

func parseWait(text string, unit time.Duration, now time.Time) time.Duration {
	// Numbers this large are instants: seconds or milliseconds since 1970.
	const epochSeconds, epochMilliseconds = 1e9, 1e12
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		switch {
		case number >= epochMilliseconds:
			number, unit = number-float64(now.UnixMilli()), time.Millisecond
		case number >= epochSeconds:
			number, unit = number-float64(now.Unix()), time.Second
		}
		if number > 0 {
			return time.Duration(min(number*float64(unit), float64(MaxWait)))
		}
		return 0
	}
	if wait, err := time.ParseDuration(text); err == nil {
		return wait
	}
	if instant, err := http.ParseTime(text); err == nil {
		return instant.Sub(now)
	}
	if instant, err := time.Parse(time.RFC3339, text); err == nil {
		return instant.Sub(now)
	}
	return 0
}
