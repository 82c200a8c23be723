package llm

import "bytes"

// Splice is a request body with a few top-level values replaced. Every other byte stays as the client
// sent it, because providers cache prompts by their exact text.
type Splice struct {
	body  []byte
	start int
	edits [2]edit
	count int
	// AsksForUsage says that the splice asks for a usage chunk that the client does not expect.
	AsksForUsage bool
}

type edit struct {
	span
	text []byte
}

// Splice renames the model to quotedModel, unless that is nil. With wantUsage, it also asks for token counts
// on those streams that would not carry them.
func (r *Request) Splice(endpoint Endpoint, quotedModel []byte, wantUsage bool) Splice {
	s := Splice{body: r.body, start: r.start}
	if quotedModel != nil && !bytes.Equal(quotedModel, r.model.in(r.body)) {
		s.add(edit{r.model, quotedModel})
	}
	if wantUsage && r.Stream && (endpoint == Chat || endpoint == Completions) {
		var ask edit
		if ask, s.AsksForUsage = r.askForUsage(); s.AsksForUsage {
			s.add(ask)
		}
	}
	return s
}

func (r *Request) askForUsage() (edit, bool) {
	insert := func(at int, text string) (edit, bool) { return edit{span{at, at}, []byte(text)}, true }
	options := r.streamOptions
	if !options.present() {
		return insert(r.lastValueEnd, `,"stream_options":{"include_usage":true}`)
	}
	if string(options.in(r.body)) == "null" {
		return edit{options, []byte(`{"include_usage":true}`)}, true
	}
	var include, last span
	err := eachMember(r.body[:options.end], options.start, func(key []byte, value span) error {
		if last = value; string(key) == "include_usage" {
			include = value
		}
		return nil
	})
	switch current := string(include.in(r.body)); {
	case err != nil:
		return edit{}, false // The backend will tell the client what is wrong with it.
	case include.present():
		return edit{include, []byte("true")}, current == "false" || current == "null"
	case last.present():
		return insert(last.end, `,"include_usage":true`)
	default:
		return insert(options.start+1, `"include_usage":true`)
	}
}

func (s *Splice) add(e edit) {
	s.edits[s.count] = e
	s.count++
	if s.count == 2 && s.edits[1].start < s.edits[0].start {
		s.edits[0], s.edits[1] = s.edits[1], s.edits[0]
	}
}

// Changed reports whether the result differs from the client's body.
func (s *Splice) Changed() bool { return s.count > 0 || s.start > 0 }

// Len is the size of the result.
func (s *Splice) Len() int {
	size := len(s.body) - s.start
	for _, e := range s.edits[:s.count] {
		size += len(e.text) - (e.end - e.start)
	}
	return size
}

// AppendTo writes the result.
func (s *Splice) AppendTo(out []byte) []byte {
	at := s.start
	for _, e := range s.edits[:s.count] {
		out = append(append(out, s.body[at:e.start]...), e.text...)
		at = e.end
	}
	return append(out, s.body[at:]...)
}
