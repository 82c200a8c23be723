package llm

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"unicode"
)

// MaxModelName is the longest model name, in bytes. The name goes back to the client in a header.
const MaxModelName = 256

var byteOrderMark = []byte("\xef\xbb\xbf")

// Request is what routing needs from a request body, and where in the body each part stands.
type Request struct {
	Model  string
	Stream bool

	body []byte
	// start is past the byte order mark, which backends refuse.
	start                        int
	model, stream, streamOptions span
	links                        links
	// lastValueEnd is where a new member can go.
	lastValueEnd int
}

// ParseRequest reads the top-level fields of body, which must stay unchanged while the result is in use.
func ParseRequest(body []byte) (Request, *Error) {
	r := Request{body: body}
	if bytes.HasPrefix(body, byteOrderMark) {
		r.start = len(byteOrderMark)
	}
	err := eachMember(body, r.start, r.note)
	if err == nil {
		err = r.decode()
	}
	if err != nil {
		return Request{}, Errorf(http.StatusBadRequest, CodeInvalidBody, "The request body can't be read: %v.", err)
	}
	return r, nil
}

// note refuses repeats and other spellings of the fields that we act on. Parsers disagree about both,
// so a backend might otherwise run a different model from the one that we checked.
func (r *Request) note(key []byte, value span) error {
	r.lastValueEnd = value.end
	var name string
	var field *span
	switch {
	case bytes.EqualFold(key, []byte("model")):
		name, field = "model", &r.model
	case bytes.EqualFold(key, []byte("stream")):
		name, field = "stream", &r.stream
	case bytes.EqualFold(key, []byte("stream_options")):
		name, field = "stream_options", &r.streamOptions
	default:
		r.links.note(key, value)
		return nil
	}
	if string(key) != name {
		return fmt.Errorf("the field %q must be spelt %q", key, name)
	}
	if field.present() {
		return fmt.Errorf("the field %q appears twice", name)
	}
	*field = value
	return nil
}

func (r *Request) decode() error {
	if !r.model.present() {
		return errors.New(`it has no "model" field`)
	}
	name, isString := unquote(r.model.in(r.body))
	if !isString || len(name) == 0 || len(name) > MaxModelName || bytes.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf(`"model" must be a string of 1 to %d bytes without control characters`, MaxModelName)
	}
	r.Model = string(name)

	switch string(r.stream.in(r.body)) {
	case "true":
		r.Stream = true
	case "", "false", "null":
	default:
		return errors.New(`"stream" must be true or false`)
	}
	return nil
}
