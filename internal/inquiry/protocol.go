// Package inquiry lets xds ask the extprocs what only they know. Each extproc opens a stream to xds, with the
// credentials that it takes its records by, and answers what comes down it.
package inquiry

import (
	"encoding/json"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"tradewind/internal/llm"
	"tradewind/internal/recent"
	"tradewind/internal/routing"
)

// The version in the service's name changes when an older peer would misread a message.
const (
	service = "tradewind.v1.Inquiries"
	method  = "Attend"
)

// Extproc is a replica that can be asked. It is the first message of a stream.
type Extproc struct {
	Name   string `json:"name"`
	Region string `json:"region"`
}

// Rehearsal describes a request that is not sent.
type Rehearsal struct {
	Model, Tenant, Scope, Priority string
	Endpoint                       llm.Endpoint
	Stream                         bool
	Needs                          []llm.Feature
	// OutputTokens is zero for the model's usual length.
	InputTokens, OutputTokens float64
}

// question sets one of Find and Explain.
type question struct {
	Find    *recent.ID `json:",omitempty"`
	Explain *Rehearsal `json:",omitempty"`
}

type answer struct {
	Notes       []recent.Note        `json:",omitempty"`
	Explanation *routing.Explanation `json:",omitempty"`
}

// messenger is either end of a stream.
type messenger interface {
	SendMsg(any) error
	RecvMsg(any) error
}

var streamKind = grpc.StreamDesc{StreamName: method, ServerStreams: true, ClientStreams: true}

func send(stream messenger, message any) error {
	encoded, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return stream.SendMsg(wrapperspb.Bytes(encoded))
}

func receive(stream messenger, message any) error {
	var encoded wrapperspb.BytesValue
	if err := stream.RecvMsg(&encoded); err != nil {
		return err
	}
	return json.Unmarshal(encoded.GetValue(), message)
}
