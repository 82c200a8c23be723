package llm

import (
	"bytes"

	"github.com/tidwall/gjson"
)

// Feature is something that a request can need and a target can lack.
type Feature string

// The features.
const (
	Vision     Feature = "vision"
	Audio      Feature = "audio"
	Tools      Feature = "tools"
	JSONSchema Feature = "json_schema"
)

// Features lists every feature.
var Features = []Feature{Vision, Audio, Tools, JSONSchema}

// partTypes are the types of content that need a feature, in all dialects.
var partTypes = map[string]Feature{
	"image_url": Vision, "input_image": Vision, "image": Vision, "input_audio": Audio, "audio_url": Audio,
}

// Needs lists the features that the request uses. It reads the whole prompt, so it is worth calling only
// when some target lacks one.
func (r *Request) Needs() (needs []Feature) {
	used := map[Feature]bool{}
	// The body has been read once without error.
	_ = eachMember(r.body, r.start, func(key []byte, value span) error {
		content := value.in(r.body)
		switch string(key) {
		case "tools", "functions":
			used[Tools] = used[Tools] || content[0] == '[' && content[skipSpace(content, 1)] != ']'
		case "response_format", "output_format":
			used[JSONSchema] = used[JSONSchema] || gjson.GetBytes(content, "type").Str == string(JSONSchema)
		case "text", "output_config":
			used[JSONSchema] = used[JSONSchema] || gjson.GetBytes(content, "format.type").Str == string(JSONSchema)
		case "messages", "input":
			eachStringAt(content, `"type"`, func(kind []byte) { used[partTypes[string(kind)]] = true })
		}
		return nil
	})
	for _, feature := range Features {
		if used[feature] {
			needs = append(needs, feature)
		}
	}
	return needs
}

// eachStringAt visits the strings that stand under a quoted key, at any depth. Within a JSON string every quote
// is escaped, so text that only talks about the key is not taken for it.
func eachStringAt(doc []byte, quotedKey string, visit func(value []byte)) {
	for found := true; found; {
		_, doc, found = bytes.Cut(doc, []byte(quotedKey))
		colon := skipSpace(doc, 0)
		if opening := skipSpace(doc, colon+1); hasByte(doc, colon, ':') && hasByte(doc, opening, '"') {
			var value []byte
			value, doc, _ = bytes.Cut(doc[opening+1:], []byte(`"`))
			visit(value)
		}
	}
}

const (
	// BytesPerToken is the usual rule of thumb for English.
	BytesPerToken = 4
	// An attachment costs about as much as a page of text, however many bytes it takes.
	tokensPerAttachment = 1000
	smallestAttachment  = tokensPerAttachment * BytesPerToken
)

// EstimatedTokens guesses the prompt's size from the body's. It finds attachments by sampling for base64.
func (r *Request) EstimatedTokens() float64 {
	const sample = 128
	size, inAttachment := len(r.body), false
	for at := smallestAttachment; at+sample <= len(r.body); at += smallestAttachment {
		encoded := !bytes.ContainsFunc(r.body[at:at+sample], isNotBase64)
		if encoded && inAttachment {
			size -= smallestAttachment
		}
		inAttachment = encoded
	}
	return float64(size) / BytesPerToken
}

// isNotBase64 allows the backslash with which some encoders escape a slash.
func isNotBase64(c rune) bool {
	return (c < 'A' || c > 'Z') && (c < 'a' || c > 'z') && (c < '/' || c > '9') && c != '+' && c != '\\'
}
