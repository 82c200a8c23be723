package config

import (
	"iter"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	// Each suggestion scans every candidate, so their number is capped to keep a load linear.
	maxSuggestions = 200
	maxQuoted      = 64
	maxListed      = 8
)

func (r *reader) closest(typed string, candidates iter.Seq[string]) (best string, found bool) {
	if r.suggestionsMade++; r.suggestionsMade > maxSuggestions {
		return "", false
	}
	return Closest(typed, candidates)
}

// Closest finds the candidate that was most likely meant. Ties go to the first in sorted order.
func Closest(typed string, candidates iter.Seq[string]) (best string, found bool) {
	if len(typed) > maxQuoted {
		return "", false
	}
	typed = strings.ToLower(typed)
	allowed := min(1+len(typed)/4, 3)
	least := allowed + 1
	for candidate := range candidates {
		if len(candidate) > maxModelName {
			continue
		}
		lower := strings.ToLower(candidate)
		distance := levenshtein.ComputeDistance(typed, lower)
		if distance > allowed && (isShortFor(typed, lower) || (distance == 2 && sameLetters(typed, lower))) {
			distance = allowed
		}
		if distance < least || (distance == least && found && candidate < best) {
			best, least, found = candidate, distance, true
		}
	}
	return best, found
}

// isShortFor holds for eu and europe, or key and api_key.
func isShortFor(short, full string) bool {
	return len(short) >= 2 && (strings.HasPrefix(full, short) || strings.HasSuffix(full, "_"+short))
}

// sameLetters catches two swapped letters, which count as two edits: too many for a word as short as url.
func sameLetters(a, b string) bool {
	return slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b))))
}

// adviseDeclared says what to write in place of a name that is not in the given section.
func adviseDeclared[T any](r *reader, typed, section string, declared map[string]T) string {
	if meant, found := r.closest(typed, maps.Keys(declared)); found {
		return "did you mean " + quote(meant) + "?"
	}
	advice := "add it under " + section
	if len(declared) > 0 && len(declared) <= maxListed {
		names := slices.Sorted(maps.Keys(declared))
		for i, name := range names {
			names[i] = quote(name)
		}
		advice += ", or use one of " + strings.Join(names, ", ")
	}
	return advice
}

var keyLike = regexp.MustCompile(`[A-Za-z0-9]{20}|\bsk-|://`)

// quote is how text from the file enters a message. Fields meant for secrets are never quoted at all;
// this guards against a key that was pasted into some other field.
func quote(text string) string {
	if len(text) > maxQuoted {
		text = strings.ToValidUTF8(text[:maxQuoted], "") + "…"
	}
	if keyLike.MatchString(text) {
		return redacted
	}
	return strconv.Quote(text)
}
