package rpc

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"pgregory.net/rapid"
)

func init() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}

// echo sends each message back, and finishes after an empty one.
type echo struct {
	stream *Stream
	ended  chan<- struct{}
}

func (e echo) Receive(message *Buffer) {
	defer message.Recycle()
	answer := NewMessage(len(message.Bytes))
	answer.Bytes = append(answer.Bytes, message.Bytes...)
	if e.stream.Send(answer); len(message.Bytes) == 0 {
		e.stream.Finish()
	}
}

func (e echo) Ended() {
	select {
	case e.ended <- struct{}{}:
	default:
	}
}

func (echo) Stopping() {}

type fixture struct {
	*Server
	address string
	client  *grpc.ClientConn
	ended   chan struct{}
}

func start(t *testing.T) fixture {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	f := fixture{address: listener.Addr().String(), ended: make(chan struct{}, 1)}
	open := func(stream *Stream) Receiver { return echo{stream, f.ended} }
	f.Server = &Server{
		Methods: map[string]Method{"/test/Private": {Open: open}, "/test/Public": {Open: open, Public: true}},
		Authorize: func(authorization string) error {
			if authorization != "right" {
				return errors.New("wrong token")
			}
			return nil
		},
	}
	go f.Serve(listener)
	// The narrowest windows make every large answer wait for room.
	f.client, err = grpc.NewClient(f.address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
		grpc.WithStaticStreamWindowSize(firstWindow), grpc.WithStaticConnWindowSize(firstWindow),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(rawCodec{})))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_, _ = listener.Close(), f.client.Close()
		f.Stop(t.Context())
	})
	return f
}

type rawCodec struct{}

func (rawCodec) Name() string                  { return "proto" }
func (rawCodec) Marshal(v any) ([]byte, error) { return v.([]byte), nil }

func (rawCodec) Unmarshal(data []byte, v any) error {
	*v.(*[]byte) = bytes.Clone(data)
	return nil
}

func (f fixture) open(ctx context.Context, method, token string) (grpc.ClientStream, error) {
	ctx = metadata.AppendToOutgoingContext(ctx, "authorization", token)
	return f.client.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
}

// exchange sends every message before it reads any answer, and returns the stream's status.
func exchange(stream grpc.ClientStream, messages ...[]byte) error {
	for _, message := range messages {
		_ = stream.SendMsg(message) // RecvMsg has the reason.
	}
	_ = stream.CloseSend()
	var answer []byte
	for _, message := range messages {
		if err := stream.RecvMsg(&answer); err != nil {
			return err
		} else if !bytes.Equal(answer, message) {
			return errors.New("the answer differs")
		}
	}
	if err := stream.RecvMsg(&answer); !errors.Is(err, io.EOF) {
		return errors.Join(err, errors.New("the stream did not end well"))
	}
	return nil
}

func TestConcurrentStreamsGetTheirOwnAnswersInOrder(t *testing.T) {
	f := start(t)
	var streams sync.WaitGroup
	for seed := range byte(40) {
		streams.Go(func() {
			source := rand.NewChaCha8([32]byte{seed})
			var messages [][]byte
			for random := rand.New(source); len(messages) < 6; {
				message := make([]byte, 1+random.IntN(1<<random.IntN(21)))
				_, _ = source.Read(message)
				messages = append(messages, message)
			}
			if seed%2 == 0 {
				messages = append(messages, nil)
			}
			stream, err := f.open(t.Context(), "/test/Private", "right")
			if err == nil {
				err = exchange(stream, messages...)
			}
			if err != nil {
				t.Errorf("stream %d: %v", seed, err)
			}
		})
	}
	streams.Wait()
}

func TestCallersAreChecked(t *testing.T) {
	f := start(t)
	for _, c := range []struct {
		method, token string
		size          int
		want          codes.Code
	}{
		{"/test/Private", "right", 1, codes.OK},
		{"/test/Private", "wrong", 1, codes.Unauthenticated},
		{"/test/Other", "right", 1, codes.Unimplemented},
		{"/test/Public", "", largestPublicMessage, codes.OK},
		{"/test/Public", "", largestPublicMessage + 1, codes.Unavailable},
	} {
		stream, err := f.open(t.Context(), c.method, c.token)
		if err == nil {
			err = exchange(stream, make([]byte, c.size))
		}
		if status.Code(err) != c.want {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAStreamEndsWithItsCallerOrItsConnection(t *testing.T) {
	f := start(t)
	for _, hangUp := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		stream, err := f.open(ctx, "/test/Private", "right")
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(stream.SendMsg([]byte("x")), stream.RecvMsg(new([]byte))); err != nil || len(f.ended) > 0 {
			t.Fatalf("the stream ended early: %v", err)
		}
		if hangUp {
			_ = f.client.Close()
		} else {
			cancel()
		}
		<-f.ended
	}
}

func TestStopWaitsForAnOpenStream(t *testing.T) {
	f := start(t)
	stream, err := f.open(t.Context(), "/test/Private", "right")
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(stream.SendMsg([]byte("x")), stream.RecvMsg(new([]byte))); err != nil {
		t.Fatal(err)
	}
	ready, stopped := f.client.GetState(), make(chan struct{})
	go func() {
		defer close(stopped)
		f.Stop(t.Context())
	}()
	f.client.WaitForStateChange(t.Context(), ready)
	if err := exchange(stream, []byte("after the notice")); err != nil {
		t.Error(err)
	}
	<-stopped
}

func TestMessagesSurviveAnyCutIntoFrames(t *testing.T) {
	f := start(t)
	rapid.Check(t, func(t *rapid.T) {
		var sent []byte
		for _, message := range rapid.SliceOfN(rapid.SliceOfN(rapid.Byte(), 1, 40), 1, 5).Draw(t, "messages") {
			sent = append(append(sent, 0, 0, 0, 0, byte(len(message))), message...)
		}
		socket, err := net.Dial("tcp", f.address)
		if err != nil {
			t.Fatal(err)
		}
		defer socket.Close()
		var block bytes.Buffer
		_ = hpack.NewEncoder(&block).WriteField(hpack.HeaderField{Name: ":path", Value: "/test/Public"})
		framer := http2.NewFramer(socket, socket)
		_, err = io.WriteString(socket, http2.ClientPreface)
		err = errors.Join(err, framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block.Bytes(), EndHeaders: true}))
		for rest := sent; len(rest) > 0; {
			size, padding := rapid.IntRange(1, len(rest)).Draw(t, "size"), rapid.SampledFrom([][]byte{nil, {}, {0, 0, 0}}).Draw(t, "padding")
			err, rest = errors.Join(err, framer.WriteDataPadded(1, size == len(rest), rest[:size], padding)), rest[size:]
		}

		var echoed []byte
		for over := false; err == nil && !over; {
			var frame http2.Frame
			switch frame, err = framer.ReadFrame(); frame := frame.(type) {
			case *http2.DataFrame:
				echoed = append(echoed, frame.Data()...)
			case *http2.HeadersFrame:
				over = frame.StreamEnded()
			}
		}
		if err != nil || !bytes.Equal(echoed, sent) {
			t.Fatalf("sent %v, got %v and %v", sent, echoed, err)
		}
	})
}
