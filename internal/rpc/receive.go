package rpc

import (
	"encoding/binary"
	"io"

	"golang.org/x/net/http2"
)

const (
	// prefixSize is that of gRPC's flag for compression, and length, before each message.
	prefixSize           = 5
	largestPublicMessage = 1 << 10
)

// assembly is the receiving side of a stream. It belongs to the reading goroutine.
type assembly struct {
	prefix   [prefixSize]byte
	prefixed int
	message  *Buffer
	missing  int
	largest  int
	unacked  uint32
}

// readData reads a frame's content straight into its message, where the framer would make a copy first.
func (c *connection) readData(header http2.FrameHeader) error {
	size, padding := int(header.Length), 0
	if header.Flags.Has(http2.FlagDataPadded) {
		length, err := c.in.ReadByte()
		if padding, size = int(length), size-1-int(length); err != nil || size < 0 {
			return errProtocol
		}
	}
	c.acknowledge(0, &c.unacked, header.Length)
	s := c.stream(header.StreamID)
	if s == nil {
		_, err := c.in.Discard(size + padding)
		return err
	}
	c.acknowledge(s.id, &s.unacked, header.Length)
	if err := s.read(size); err != nil {
		return err
	}
	if header.Flags.Has(http2.FlagDataEndStream) {
		s.end(true)
	}
	_, err := c.in.Discard(padding)
	return err
}

func (c *connection) acknowledge(id uint32, unacked *uint32, size uint32) {
	if *unacked += size; *unacked >= window/2 {
		c.mu.Lock()
		defer c.unlock()
		_ = c.framer.WriteWindowUpdate(id, *unacked)
		*unacked = 0
	}
}

// read takes size bytes from the connection, which may be part of a message or hold several.
func (s *Stream) read(size int) error {
	in := s.connection.in
	for size > 0 {
		if s.message == nil {
			got, err := io.ReadFull(in, s.prefix[s.prefixed:min(s.prefixed+size, prefixSize)])
			if size, s.prefixed = size-got, s.prefixed+got; err != nil || s.prefixed < prefixSize {
				return err
			}
			s.missing, s.prefixed = int(binary.BigEndian.Uint32(s.prefix[1:])), 0
			if s.prefix[0] != 0 || s.missing > s.largest {
				return errProtocol
			}
			s.message = NewBuffer(s.missing)
		}
		message, have, part := s.message, len(s.message.Bytes), min(size, s.missing)
		message.Bytes = message.Bytes[:have+part]
		if _, err := io.ReadFull(in, message.Bytes[have:]); err != nil {
			return err
		}
		if size, s.missing = size-part, s.missing-part; s.missing == 0 {
			s.message = nil
			s.receiver.Receive(message)
		}
	}
	return nil
}

// end is the caller's end of a stream. Unless it has reset the stream, it waits for our status.
func (s *Stream) end(awaitsStatus bool) {
	s.receiver.Ended()
	if awaitsStatus {
		s.Finish()
		return
	}
	c := s.connection
	c.mu.Lock()
	defer c.mu.Unlock()
	s.finished, s.closed, s.backlog = true, true, nil
	delete(c.streams, s.id)
}
