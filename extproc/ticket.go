package extproc

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"tradewind/internal/spend"
	"tradewind/internal/wire"
)

// Field numbers in google.protobuf.Struct and Value.
const (
	fieldMapKey      = 1
	fieldMapValue    = 2
	fieldNumberValue = 2
	fieldStringValue = 3
	fieldBoolValue   = 4
	fieldStructValue = 5
)

// ticketWriter adds fields to the attempt's dynamic metadata.
type ticketWriter struct{ out *outbound }

// ticket ends the answer and begins the metadata.
func (o *outbound) ticket() ticketWriter {
	o.end(o.depth)
	o.begin(fieldDynamicMetadata, fieldFirst)
	o.text(fieldMapKey, wire.Namespace)
	o.begin(fieldMapValue, fieldStructValue)
	return ticketWriter{o}
}

func (t ticketWriter) begin(key string) {
	t.out.begin(fieldFirst)
	t.out.text(fieldMapKey, key)
	t.out.begin(fieldMapValue)
}

func (t ticketWriter) text(key, value string) {
	t.begin(key)
	t.out.text(fieldStringValue, value)
	t.out.end(2)
}

func (t ticketWriter) number(key string, value float64) {
	t.begin(key)
	t.out.data = protowire.AppendFixed64(protowire.AppendTag(t.out.data, fieldNumberValue, protowire.Fixed64Type), math.Float64bits(value))
	t.out.end(2)
}

func (t ticketWriter) flag(key string, value bool) {
	t.begin(key)
	t.out.number(fieldBoolValue, protowire.EncodeBool(value))
	t.out.end(2)
}

func (t ticketWriter) bill(bill *spend.Bill) {
	t.begin(wire.TicketBill)
	t.out.begin(fieldStringValue)
	t.out.data = bill.AppendTo(t.out.data)
	t.out.end(3)
}
