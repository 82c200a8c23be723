package llm

import (
	"bytes"
	"slices"

	"github.com/tidwall/gjson"
)

const (
	encryptedKey = `"encrypted_content"`
	// The start of encrypted reasoning is enough to tell it from any other.
	markLength = 96
)

// promptFields make up a prompt, in the order in which backends read them.
var promptFields = [...]string{"tools", "system", "instructions", "messages", "input", "prompt"}

// links holds the fields that tie a request to earlier ones.
type links struct {
	prompt                    [len(promptFields)]span
	cacheKey, previous, store span
}

func (c *links) note(key []byte, value span) {
	switch string(key) {
	case "prompt_cache_key":
		c.cacheKey = value
	case "previous_response_id":
		c.previous = value
	case "store":
		c.store = value
	default:
		if at := slices.IndexFunc(promptFields[:], func(field string) bool { return field == string(key) }); at >= 0 {
			c.prompt[at] = value
		}
	}
}

// PromptParts are the raw values of the fields that make up the prompt. Those that are absent are empty.
func (r *Request) PromptParts() (parts [len(promptFields)][]byte) {
	for i, part := range r.links.prompt {
		parts[i] = part.in(r.body)
	}
	return parts
}

// FirstUserMessage is the raw value of the message that a conversation opens with, and so is the same in all its
// turns. It is empty for a prompt that is not a list of messages.
func (r *Request) FirstUserMessage() string {
	for _, part := range r.PromptParts() {
		if message := gjson.GetBytes(part, `#(role=="user")`); message.IsObject() {
			return message.Raw
		}
	}
	return ""
}

// CacheKey is the client's prompt_cache_key, if any.
func (r *Request) CacheKey() string { return r.text(r.links.cacheKey) }

// Stored reports whether a backend would keep this Responses call for a follow-up to name.
func (r *Request) Stored() bool { return string(r.links.store.in(r.body)) != "false" }

// StateMark names the state that a Responses call needs from the backend that answered before: a stored response,
// or encrypted reasoning that only that backend can read. It is empty for a call that any backend can serve.
func (r *Request) StateMark() string {
	if id := r.text(r.links.previous); id != "" {
		return id
	}
	marks := EncryptedMarks(r.links.prompt[slices.Index(promptFields[:], "input")].in(r.body))
	if len(marks) == 0 {
		return ""
	}
	return marks[len(marks)-1]
}

func (r *Request) text(value span) string {
	if !value.present() {
		return ""
	}
	text, _ := unquote(value.in(r.body))
	return string(text)
}

// EncryptedMarks names each piece of encrypted reasoning in text, which may start or end anywhere in a JSON document.
func EncryptedMarks(text []byte) (marks []string) {
	eachStringAt(text, encryptedKey, func(value []byte) {
		// A client may escape the same text differently when it sends it back.
		plain := bytes.ReplaceAll(value[:min(len(value), 2*markLength)], []byte(`\`), nil)
		if len(plain) > 0 {
			marks = append(marks, string(plain[:min(len(plain), markLength)]))
		}
	})
	return marks
}

// ResponseID reads the id from the start of a plain Responses reply.
func ResponseID(start []byte) string { return gjson.GetBytes(start, "id").Str }
