package rpc

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"maps"
	"math"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc/codes"
)

const (
	// window is so wide that it never holds a caller back. TCP does that, since messages are handled as they are read.
	window = 1 << 30
	// HTTP/2 starts with these until a setting says otherwise.
	firstWindow, firstFrameSize, firstTableSize = 65535, 16384, 4096

	frameSize      = 1 << 20
	headerListSize = 16 << 10
	readSize       = 64 << 10
	writeSize      = 256 << 10
	// silenceLimit frees what a frozen caller holds. Envoy pings or checks health every second.
	silenceLimit = 30 * time.Second
)

var errProtocol = errors.New("the caller does not speak gRPC")

type connection struct {
	server *Server
	socket net.Conn
	// link reads and writes socket.
	link   io.ReadWriter
	framer *http2.Framer

	// These belong to the reading goroutine.
	in       *bufio.Reader
	unacked  uint32
	extended time.Time

	// mu guards the rest, and every stream's sending side.
	mu      sync.Mutex
	out     *bufio.Writer
	streams map[uint32]*Stream
	// handling says that the reading goroutine is at work, and will flush before it waits.
	handling bool
	greeted  bool
	encoder  *hpack.Encoder
	block    bytes.Buffer
	// What the caller lets us send: in all, on a new stream, and in one frame.
	room, streamRoom, frameRoom int
	// blocked are the streams that wait for room, oldest first.
	blocked []*Stream
}

func newConnection(server *Server, socket net.Conn) *connection {
	link := quietly(socket)
	c := &connection{
		server: server, socket: socket, link: link, out: bufio.NewWriterSize(link, writeSize), streams: map[uint32]*Stream{},
		room: firstWindow, streamRoom: firstWindow, frameRoom: firstFrameSize,
	}
	c.in, c.encoder = bufio.NewReaderSize(c, readSize), hpack.NewEncoder(&c.block)
	c.framer = http2.NewFramer(c.out, c.in)
	c.framer.ReadMetaHeaders, c.framer.MaxHeaderListSize = hpack.NewDecoder(firstTableSize, nil), headerListSize
	c.framer.SetMaxReadFrameSize(frameSize)
	return c
}

// Read is reached only when all that has come has been handled, which is the moment to send the answers.
func (c *connection) Read(into []byte) (int, error) {
	if now := time.Now(); now.Sub(c.extended) > time.Second {
		c.extended = now
		_ = c.socket.SetDeadline(now.Add(silenceLimit)) // It fails only on a closed socket, as the read then does.
	}
	c.mu.Lock()
	c.handling = false
	c.unlock()
	size, err := c.link.Read(into)
	c.mu.Lock()
	c.handling = true
	c.mu.Unlock()
	return size, err
}

// unlock sends what has been written, unless the reading goroutine is about to. Writes are never checked one by
// one, because the writer keeps its first error for this flush.
func (c *connection) unlock() {
	if !c.handling && c.out.Flush() != nil {
		_ = c.socket.Close()
	}
	c.mu.Unlock()
}

func (c *connection) serve() {
	for err := c.greet(); err == nil; {
		err = c.readFrame()
	}
	_ = c.socket.Close()
	for _, s := range c.openStreams() {
		s.end(false)
	}
}

func (c *connection) greet() error {
	preface := make([]byte, len(http2.ClientPreface))
	if _, err := io.ReadFull(c.in, preface); err != nil || string(preface) != http2.ClientPreface {
		return errProtocol
	}
	c.mu.Lock()
	defer c.unlock()
	c.greeted = true
	return errors.Join(
		c.framer.WriteSettings(
			http2.Setting{ID: http2.SettingInitialWindowSize, Val: window}, http2.Setting{ID: http2.SettingMaxFrameSize, Val: frameSize}),
		c.framer.WriteWindowUpdate(0, window-firstWindow),
	)
}

func (c *connection) openStreams() []*Stream {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.streams))
}

// stream is nil for one that is over.
func (c *connection) stream(id uint32) *Stream {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.streams[id]
}

// goAway names the highest id, so that a stream that is already on its way is still served.
func (c *connection) goAway() {
	c.mu.Lock()
	if c.greeted {
		_ = c.framer.WriteGoAway(math.MaxInt32, http2.ErrCodeNo, nil)
	} else {
		_ = c.socket.Close()
	}
	c.unlock()
	for _, s := range c.openStreams() {
		s.receiver.Stopping()
	}
}

func (c *connection) readFrame() error {
	header, err := c.framer.ReadFrameHeader()
	if err != nil {
		return err
	}
	if header.Type == http2.FrameData {
		return c.readData(header)
	}
	frame, err := c.framer.ReadFrameForHeader(header)
	switch frame := frame.(type) {
	case *http2.MetaHeadersFrame:
		c.openStream(frame)
	case *http2.RSTStreamFrame:
		if s := c.stream(frame.StreamID); s != nil {
			s.end(false)
		}
	case *http2.SettingsFrame, *http2.PingFrame, *http2.WindowUpdateFrame:
		return c.control(frame)
	}
	return err
}

func (c *connection) openStream(frame *http2.MetaHeadersFrame) {
	s := c.stream(frame.StreamID)
	if s == nil {
		s = c.admit(frame)
	}
	if s != nil && frame.StreamEnded() {
		s.end(true)
	}
}

func (c *connection) admit(frame *http2.MetaHeadersFrame) *Stream {
	s := &Stream{connection: c, id: frame.StreamID, largest: math.MaxInt32}
	method, known := c.server.Methods[frame.PseudoValue("path")]
	var authorization string
	for _, field := range frame.Fields {
		if field.Name == "authorization" {
			authorization = field.Value
		}
	}
	if !known {
		s.finish(codes.Unimplemented, "unknown method")
		return nil
	}
	if method.Public {
		s.largest = largestPublicMessage
	} else if err := c.server.Authorize(authorization); err != nil {
		s.finish(codes.Unauthenticated, err.Error())
		return nil
	}
	s.receiver = method.Open(s)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.streams[s.id] = s
	return s
}

func (c *connection) control(frame http2.Frame) error {
	c.mu.Lock()
	defer c.unlock()
	defer c.unblock()
	switch frame := frame.(type) {
	case *http2.PingFrame:
		if !frame.IsAck() {
			return c.framer.WritePing(true, frame.Data)
		}
	case *http2.SettingsFrame:
		if !frame.IsAck() {
			return errors.Join(frame.ForeachSetting(c.obey), c.framer.WriteSettingsAck())
		}
	case *http2.WindowUpdateFrame:
		if frame.StreamID == 0 {
			c.room += int(frame.Increment)
		} else if s := c.streams[frame.StreamID]; s != nil {
			s.extraRoom += int(frame.Increment)
		}
	}
	return nil
}

func (c *connection) obey(setting http2.Setting) error {
	if err := setting.Valid(); err != nil {
		return err
	}
	switch setting.ID {
	case http2.SettingInitialWindowSize:
		c.streamRoom = int(setting.Val)
	case http2.SettingMaxFrameSize:
		c.frameRoom = int(setting.Val)
	case http2.SettingHeaderTableSize:
		c.encoder.SetMaxDynamicTableSizeLimit(setting.Val)
	}
	return nil
}
