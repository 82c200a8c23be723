package extproc

import (
	"strconv"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/protobuf/encoding/protowire"

	"tradewind/internal/llm"
	"tradewind/internal/rpc"
	"tradewind/internal/wire"
)

// Field numbers in envoy.service.ext_proc.v3.ProcessingResponse and the messages within it.
const (
	fieldImmediateResponse = 7
	fieldDynamicMetadata   = 8
	fieldMessageTimeout    = 10

	fieldCommonResponse  = 1
	fieldHeaderMutation  = 2 // in both CommonResponse and ImmediateResponse
	fieldBodyMutation    = 3
	fieldClearRouteCache = 5
	fieldSetHeader       = 1
	fieldAppendAction    = 3

	fieldImmediateStatus  = 1
	fieldImmediateBody    = 3
	fieldImmediateDetails = 5

	// fieldFirst is the only field of several small messages, or the only one that is set.
	fieldFirst = 1
)

// lengthSize is the size of every nested message's length. Protobuf accepts a padded length, so the content
// can be written first and never moved.
const lengthSize = 5

// outbound is a ProcessingResponse that is being written.
type outbound struct {
	data   []byte
	pooled *rpc.Buffer
	// open holds where each unfinished nested message starts.
	open  [7]int
	depth int
}

// reset starts a message that will hold about bodySize bytes beside its headers.
func (o *outbound) reset(bodySize int) *outbound {
	const roomForHeaders = 2048
	o.pooled = rpc.NewMessage(bodySize + roomForHeaders)
	o.data, o.depth = o.pooled.Bytes, 0
	return o
}

func (o *outbound) finish() *rpc.Buffer {
	o.end(o.depth)
	message := o.pooled
	message.Bytes, o.data, o.pooled = o.data, nil, nil
	return message
}

func (o *outbound) begin(path ...protowire.Number) {
	for _, field := range path {
		o.data = append(protowire.AppendTag(o.data, field, protowire.BytesType), make([]byte, lengthSize)...)
		o.open[o.depth] = len(o.data)
		o.depth++
	}
}

func (o *outbound) end(levels int) {
	for range levels {
		o.depth--
		start := o.open[o.depth]
		length, digits := len(o.data)-start, o.data[start-lengthSize:start]
		for i := range digits {
			digits[i] = byte(length>>(7*i)) | 0x80
		}
		digits[lengthSize-1] &^= 0x80
	}
}

func (o *outbound) text(field protowire.Number, value string) {
	o.data = protowire.AppendString(protowire.AppendTag(o.data, field, protowire.BytesType), value)
}

func (o *outbound) number(field protowire.Number, value uint64) {
	o.data = protowire.AppendVarint(protowire.AppendTag(o.data, field, protowire.VarintType), value)
}

// answer begins the reply to a message. The reply's field is numbered one below the message's.
func (o *outbound) answer(to phase) *outbound {
	o.begin(protowire.Number(to-1), fieldCommonResponse)
	return o
}

// header sets one header, within an answer or an immediate response.
func (o *outbound) header(name, value string) {
	// Protobuf merges a repeated message field, so each header can bring its own HeaderMutation.
	o.begin(fieldHeaderMutation, fieldSetHeader, fieldFirst)
	o.text(fieldHeaderKey, name)
	o.text(fieldHeaderRawValue, value)
	o.end(1)
	o.number(fieldAppendAction, uint64(corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD))
	o.end(2)
}

func (o *outbound) replaceBody(splice *llm.Splice) {
	o.header("content-length", strconv.Itoa(splice.Len()))
	o.begin(fieldBodyMutation, fieldFirst)
	o.data = splice.AppendTo(o.data)
	o.end(2)
}

// immediate begins a JSON reply that ends the attempt.
func (o *outbound) immediate(status int, body []byte, verdict string) *outbound {
	o.reset(len(body))
	o.begin(fieldImmediateResponse, fieldImmediateStatus)
	o.number(fieldFirst, uint64(status))
	o.end(1)
	o.text(fieldImmediateBody, string(body))
	o.text(fieldImmediateDetails, wire.OwnReplyDetails)
	o.header("content-type", "application/json")
	o.header(wire.RetryHeader, verdict)
	return o
}

// extendTimeout asks Envoy to wait longer for the answer to its latest message.
func (o *outbound) extendTimeout(by time.Duration) *outbound {
	o.reset(0)
	o.begin(fieldMessageTimeout)
	o.number(fieldFirst, uint64(by/time.Second))
	return o
}
