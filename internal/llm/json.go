package llm

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/bytedance/sonic/decoder"
)

var errNotObject = errors.New("it is not a JSON object")

// span is the place of a JSON value in a document. The zero span means that the value is absent.
type span struct{ start, end int }

func (s span) present() bool        { return s.end > 0 }
func (s span) in(doc []byte) []byte { return doc[s.start:s.end] }

// eachMember validates the object that fills doc[at:] and visits its own members, not nested ones.
func eachMember(doc []byte, at int, visit func(key []byte, value span) error) error {
	at = skipSpace(doc, at)
	if !hasByte(doc, at, '{') {
		return errNotObject
	}
	at = skipSpace(doc, at+1)
	for more := !hasByte(doc, at, '}'); more; {
		key, value, err := readMember(doc, at)
		if err != nil {
			return err
		}
		if err := visit(key, value); err != nil {
			return err
		}
		at = skipSpace(doc, value.end)
		if more = hasByte(doc, at, ','); more {
			at = skipSpace(doc, at+1)
		}
	}
	if !hasByte(doc, at, '}') {
		return syntaxError(at)
	}
	if at = skipSpace(doc, at+1); at < len(doc) {
		return syntaxError(at)
	}
	return nil
}

func readMember(doc []byte, at int) (key []byte, value span, err error) {
	name, err := readValue(doc, at)
	if err != nil {
		return nil, span{}, err
	}
	key, isString := unquote(name.in(doc))
	if !isString {
		return nil, span{}, syntaxError(at)
	}
	if at = skipSpace(doc, name.end); !hasByte(doc, at, ':') {
		return nil, span{}, syntaxError(at)
	}
	value, err = readValue(doc, at+1)
	return key, value, err
}

func readValue(doc []byte, at int) (span, error) {
	start, end := decoder.Skip(doc[at:])
	if start < 0 {
		return span{}, syntaxError(min(at+max(end-1, 0), len(doc)))
	}
	return span{at + start, at + end}, nil
}

// unquote decodes a JSON string, without a copy unless it has escapes.
func unquote(value []byte) ([]byte, bool) {
	if value[0] != '"' {
		return nil, false
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1], true
	}
	var text string
	err := json.Unmarshal(value, &text)
	return []byte(text), err == nil
}

func skipSpace(doc []byte, at int) int {
	for at < len(doc) && (doc[at] == ' ' || doc[at] == '\n' || doc[at] == '\r' || doc[at] == '\t') {
		at++
	}
	return at
}

func hasByte(doc []byte, at int, want byte) bool { return at < len(doc) && doc[at] == want }

func syntaxError(at int) error {
	return fmt.Errorf("it is not valid JSON, or is nested too deeply, near byte %d", at)
}

// Quote writes text as a JSON string.
func Quote(text string) []byte { return marshal(text) }

// marshal encodes values that can't fail to encode: strings, numbers, and maps and slices of them.
func marshal(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}
