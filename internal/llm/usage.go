package llm

import (
	"bytes"
	"cmp"

	"github.com/tidwall/gjson"
)

// Usage is a backend's count of one request's tokens. Input includes those read from and written to its cache.
type Usage struct {
	Input, Output      int64
	Cached, CacheWrite int64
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
	var input, prompt, apart, total int64
	gjson.ParseBytes(object).ForEach(func(key, value gjson.Result) bool {
		count := max(int64(value.Num), 0)
		switch key.Str {
		case "input_tokens":
			input = count
		case "prompt_tokens":
			prompt = count
		case "total_tokens":
			total = count
		case "completion_tokens", "output_tokens":
			u.Output = cmp.Or(count, u.Output)
		case "prompt_tokens_details", "input_tokens_details":
			u.Cached = max(u.Cached, value.Get("cached_tokens").Int())
			u.CacheWrite = max(u.CacheWrite, value.Get("cache_write_tokens").Int())
		case "cached_tokens":
			u.Cached = max(u.Cached, count)
		// Anthropic counts these two apart from input_tokens.
		case "cache_read_input_tokens":
			u.Cached, apart = max(u.Cached, count), apart+count
		case "cache_creation_input_tokens":
			u.CacheWrite, apart = max(u.CacheWrite, count), apart+count
		}
		return true
	})
	// A closing Anthropic event may repeat input_tokens without the cached counts. A proxy may give those
	// beside a prompt_tokens that includes them.
	u.Input = max(u.Input, cmp.Or(prompt, input+apart))
	// Some providers bill reasoning that shows only in the total.
	if prompt > 0 && u.Output > 0 {
		u.Output = max(u.Output, total-prompt-apart)
	}
}
