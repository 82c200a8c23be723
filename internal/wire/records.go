package wire

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"tradewind/internal/routing"
)

// The record service has one method, which streams each new routing record as JSON. The version in its name
// changes when an extproc could misread a newer record.
const (
	recordService = "tradewind.v1.Records"
	recordMethod  = "Watch"
	maxRecordSize = 256 << 20
)

// RecordSource sends the region's record now and after each change, until ctx ends.
type RecordSource func(ctx context.Context, send func(encoded []byte) error) error

// ServeRecords adds the record service to server.
func ServeRecords(server *grpc.Server, source RecordSource) {
	handler := func(_ any, stream grpc.ServerStream) error {
		return source(stream.Context(), func(encoded []byte) error { return stream.SendMsg(wrapperspb.Bytes(encoded)) })
	}
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: recordService,
		Streams:     []grpc.StreamDesc{{StreamName: recordMethod, Handler: handler, ServerStreams: true}},
	}, nil)
}

// WatchRecords hands each linked record to use until the stream breaks. An empty region is the config's default.
func WatchRecords(ctx context.Context, conn *grpc.ClientConn, region string, use func(*routing.Record)) error {
	ctx, cancel := context.WithCancel(metadata.AppendToOutgoingContext(ctx, RegionMetadata, region))
	defer cancel()
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, "/"+recordService+"/"+recordMethod,
		grpc.MaxCallRecvMsgSize(maxRecordSize))
	if err != nil {
		return err
	}
	for {
		var encoded wrapperspb.BytesValue
		if err := stream.RecvMsg(&encoded); err != nil {
			return err
		}
		var record routing.Record
		if err := json.Unmarshal(encoded.GetValue(), &record); err != nil {
			return fmt.Errorf("the routing record can't be read: %w", err)
		}
		record.Link()
		use(&record)
	}
}

// SplitAddresses reads a list of xds replicas, which has commas between them.
func SplitAddresses(list string) ([]string, error) {
	addresses := strings.Split(list, ",")
	for i, address := range addresses {
		if addresses[i] = strings.TrimSpace(address); addresses[i] == "" {
			return nil, fmt.Errorf("the list of xds addresses %q has an empty one", list)
		}
	}
	return addresses, nil
}
