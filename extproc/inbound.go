package extproc

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// phase is the field of envoy.service.ext_proc.v3.ProcessingRequest that a message sets.
type phase protowire.Number

const (
	requestHeaders  phase = 2
	responseHeaders phase = 3
	requestBody     phase = 4
	responseBody    phase = 5
)

// Field numbers in ProcessingRequest and the messages within it.
const (
	fieldMetadataContext   = 8
	fieldObservabilityMode = 10
	fieldContent           = 1 // HttpHeaders.headers, HttpBody.body
	fieldBodyEnd           = 2
	fieldHeadersEnd        = 3
	fieldHeaderKey         = 1
	fieldHeaderRawValue    = 3
)

// inbound is a ProcessingRequest. Its slices point into the message that it was read from.
type inbound struct {
	phase phase
	// content is an encoded HeaderMap, or bytes of a body.
	content     []byte
	endOfStream bool
	// lifetime marks a message from the filter that only shows how long a stream lasts.
	lifetime bool
	metadata []byte
}

// decode reports whether message is well formed.
func (in *inbound) decode(message []byte) bool {
	*in = inbound{}
	var payload []byte
	for number, value := range fields(message) {
		switch number {
		case 0:
			return false
		case fieldMetadataContext:
			in.metadata = value
		case fieldObservabilityMode:
			in.lifetime = true
		default:
			if p := phase(number); p >= requestHeaders && p <= responseBody {
				in.phase, payload = p, value
			}
		}
	}
	endField := protowire.Number(fieldBodyEnd)
	if in.phase == requestHeaders || in.phase == responseHeaders {
		endField = fieldHeadersEnd
	}
	for number, value := range fields(payload) {
		switch number {
		case 0:
			return false
		case fieldContent:
			in.content = value
		case endField:
			in.endOfStream = true
		}
	}
	return true
}

// eachHeader visits the headers of a message in a headers phase.
func (in *inbound) eachHeader(visit func(name, value []byte)) {
	for _, header := range fields(in.content) {
		var name, value []byte
		for number, content := range fields(header) {
			switch number {
			case fieldHeaderKey:
				name = content
			case fieldHeaderRawValue:
				value = content
			}
		}
		visit(name, value)
	}
}

// fields yields each field of a message, with its content if it has a length. A scalar comes without one:
// those read here are flags, which are on the wire only when set. Field 0 says that the message is malformed.
func fields(message []byte) iter.Seq2[protowire.Number, []byte] {
	return func(yield func(protowire.Number, []byte) bool) {
		for rest := message; len(rest) > 0; {
			number, kind, size := protowire.ConsumeTag(rest)
			var content []byte
			if size > 0 {
				if rest = rest[size:]; kind == protowire.BytesType {
					content, size = protowire.ConsumeBytes(rest)
				} else {
					size = protowire.ConsumeFieldValue(number, kind, rest)
				}
			}
			if size < 0 {
				yield(0, nil)
				return
			}
			if rest = rest[size:]; !yield(number, content) {
				return
			}
		}
	}
}
