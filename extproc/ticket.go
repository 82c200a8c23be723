package extproc

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
	"tradewind/internal/wire"
)

// table is a routing record with what can be worked out for its targets ahead of any request.
type table struct {
	*routing.Record
	// prepared is indexed by Target.Index.
	prepared []preparedTarget
}

type preparedTarget struct {
	quotedModel []byte
	ticket      []byte
}

func newTable(record *routing.Record) *table {
	t := &table{Record: record, prepared: make([]preparedTarget, len(record.Targets()))}
	for id, target := range record.Targets() {
		prepared := &t.prepared[target.Index]
		prepared.ticket = ticketFields(map[string]any{wire.TicketTarget: id})
		if target.BackendModel != "" {
			prepared.quotedModel = llm.Quote(target.BackendModel)
		}
	}
	return t
}

// settledHere tells the access log that it need not report an attempt unless Envoy itself failed it.
var settledHere = ticketFields(map[string]any{wire.TicketStream: false})

// streamTickets is indexed by endpoint, and then by whether the usage chunk is to be hidden.
var streamTickets = func() (tickets [llm.NumEndpoints]map[bool][]byte) {
	for endpoint := range llm.NumEndpoints {
		tickets[endpoint] = map[bool][]byte{}
		for _, hide := range []bool{false, true} {
			tickets[endpoint][hide] = ticketFields(map[string]any{
				wire.TicketStream: true, wire.TicketEndpoint: int(endpoint), wire.TicketSieve: llm.SieveOrders(endpoint, hide),
			})
		}
	}
	return tickets
}()

// ticketFields encodes part of a ticket. Parts can be joined by concatenation.
func ticketFields(values map[string]any) []byte {
	part, err := structpb.NewStruct(values)
	if err != nil {
		panic(err)
	}
	encoded, err := proto.Marshal(part)
	if err != nil {
		panic(err)
	}
	return encoded
}
