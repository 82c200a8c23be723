package rpc

import (
	"encoding/binary"
	"slices"
	"strconv"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc/codes"
)

// Stream is one call. Its methods are safe on any goroutine, and do nothing once it is over.
type Stream struct {
	connection *connection
	id         uint32
	receiver   Receiver
	assembly

	// started says that the reply's headers have gone, finished that no message may follow, and closed that nothing may.
	started, finished, closed bool
	// extraRoom is what the caller has granted beyond the connection's streamRoom, less what has been sent.
	extraRoom int
	// backlog holds the messages that wait for room, of whose first, sent bytes have gone.
	backlog []*Buffer
	sent    int
}

// NewMessage returns a buffer to append about size bytes to, and then to Send.
func NewMessage(size int) *Buffer {
	message := NewBuffer(prefixSize + size)
	message.Bytes = append(message.Bytes, make([]byte, prefixSize)...)
	return message
}

// Send takes over messages from NewMessage, and writes them together.
func (s *Stream) Send(messages ...*Buffer) {
	c := s.connection
	c.mu.Lock()
	defer c.unlock()
	for _, message := range messages {
		if s.finished {
			return
		}
		s.start()
		binary.BigEndian.PutUint32(message.Bytes[1:], uint32(len(message.Bytes)-prefixSize))
		if len(s.backlog) == 0 {
			if s.write(message) {
				continue
			}
			c.blocked = append(c.blocked, s)
		}
		s.backlog = append(s.backlog, message)
	}
}

// Finish ends the stream well, after the messages already given to Send.
func (s *Stream) Finish() { s.finish(codes.OK, "") }

func (s *Stream) finish(code codes.Code, why string) {
	s.connection.mu.Lock()
	defer s.connection.unlock()
	if s.finished = true; len(s.backlog) == 0 {
		s.close(code, why)
	}
}

func (s *Stream) start() {
	if !s.started {
		s.started = true
		s.writeHeaders(false, hpack.HeaderField{Name: ":status", Value: "200"}, hpack.HeaderField{Name: "content-type", Value: "application/grpc"})
	}
}

func (s *Stream) close(code codes.Code, why string) {
	if s.closed {
		return
	}
	s.start()
	if status := (hpack.HeaderField{Name: "grpc-status", Value: strconv.Itoa(int(code))}); why == "" {
		s.writeHeaders(true, status)
	} else {
		s.writeHeaders(true, status, hpack.HeaderField{Name: "grpc-message", Value: why})
	}
	s.closed = true
	delete(s.connection.streams, s.id)
}

func (s *Stream) writeHeaders(last bool, fields ...hpack.HeaderField) {
	c := s.connection
	c.block.Reset()
	for _, field := range fields {
		_ = c.encoder.WriteField(field)
	}
	_ = c.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: s.id, BlockFragment: c.block.Bytes(), EndHeaders: true, EndStream: last})
}

// write sends as much of message as there is room for, and reports whether that was all.
func (s *Stream) write(message *Buffer) bool {
	c := s.connection
	for s.sent < len(message.Bytes) {
		size := min(len(message.Bytes)-s.sent, c.frameRoom, c.room, c.streamRoom+s.extraRoom)
		if size <= 0 {
			return false
		}
		_ = c.framer.WriteData(s.id, false, message.Bytes[s.sent:s.sent+size])
		s.sent, s.extraRoom, c.room = s.sent+size, s.extraRoom-size, c.room-size
	}
	s.sent = 0
	message.Recycle()
	return true
}

// unblock sends what new room allows.
func (c *connection) unblock() {
	c.blocked = slices.DeleteFunc(c.blocked, func(s *Stream) bool {
		for len(s.backlog) > 0 && s.write(s.backlog[0]) {
			s.backlog = slices.Delete(s.backlog, 0, 1)
		}
		if len(s.backlog) == 0 && s.finished {
			s.close(codes.OK, "")
		}
		return len(s.backlog) == 0
	})
}
