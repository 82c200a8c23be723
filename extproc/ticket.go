package extproc

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"tradewind/internal/llm"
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

func (t ticketWriter) sieveOrders(endpoint llm.Endpoint, hideUsage bool) {
	t.begin(wire.TicketSieve)
	t.out.data = append(t.out.data, encodedOrders[endpoint][hideUsage]...)
	t.out.end(2)
}

var encodedOrders = func() (encoded [llm.NumEndpoints]map[bool][]byte) {
	for endpoint := range llm.NumEndpoints {
		encoded[endpoint] = map[bool][]byte{}
		for _, hide := range []bool{false, true} {
			orders, err := structpb.NewValue(llm.SieveOrders(endpoint, hide))
			if err == nil {
				encoded[endpoint][hide], err = proto.Marshal(orders)
			}
			if err != nil {
				panic(err)
			}
		}
	}
	return encoded
}()
