package llm

import (
	"bytes"

	"github.com/tidwall/gjson"
)

// Usage is a backend's count of one request's tokens. Input includes cached tokens.
type Usage struct {
	Input, Output int64
}

const usageMarker = `usage":`

// Read takes counts from each usage object in text, which may start or end anywhere in a JSON document.
// Providers repeat running totals, so a later count replaces an earlier one and is never added to it.
func (u *Usage) Read(text []byte) {
	for {
		_, rest, found := bytes.Cut(text, []byte(usageMarker))
		if !found {
			return
		}
		if value, err := readValue(rest, 0); err == nil && rest[value.start] == '{' {
			u.readObject(value.in(rest))
			rest = rest[value.end:]
		}
		text = rest
	}
}

func (u *Usage) readObject(object []byte) {
	var input, cached int64
	gjson.ParseBytes(object).ForEach(func(key, value gjson.Result) bool {
		count := int64(value.Num)
		if count <= 0 {
			return true
		}
		switch key.Str {
		case "prompt_tokens", "input_tokens":
			input = count
		case "cache_creation_input_tokens", "cache_read_input_tokens":
			// Anthropic counts these apart from input_tokens.
			cached += count
		case "completion_tokens", "output_tokens":
			u.Output = count
		}
		return true
	})
	// A closing Anthropic event may repeat input_tokens without the cached counts.
	u.Input = max(u.Input, input+cached)
}
