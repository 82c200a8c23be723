// Package rpc serves gRPC streams without a goroutine for each. A connection's one goroutine reads every message
// that has come, has each handled, and writes all the answers at once. grpc-go hands each message between three
// goroutines, which for the short streams of ext_proc costs several times what deciding does.
package rpc

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"time"
)

// Receiver is what a stream's messages go to. Its methods hold up every other stream of the connection, so
// they must not wait.
type Receiver interface {
	// Receive owns message, and may give it to Recycle.
	Receive(message *Buffer)
	// Ended says that the caller will send no more, and the stream is over. It may not come after Stream.Finish.
	Ended()
	// Stopping says that the server waits for its streams to end. It is called on another goroutine.
	Stopping()
}

// Method is one gRPC method.
type Method struct {
	Open func(*Stream) Receiver
	// Public methods need no authorization, and take only small messages.
	Public bool
}

// Server is ready once its exported fields are set.
type Server struct {
	// Methods is keyed by path, such as /grpc.health.v1.Health/Check.
	Methods map[string]Method
	// Authorize is given the authorization header. Its error is shown to the caller.
	Authorize func(authorization string) error

	mu       sync.Mutex
	stopping bool
	open     map[*connection]struct{}
	running  sync.WaitGroup
}

// acceptPause is the wait after an error such as a lack of descriptors, which may pass.
const acceptPause = 50 * time.Millisecond

// Serve returns when listener is closed.
func (s *Server) Serve(listener net.Listener) {
	for {
		socket, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		s.start(socket)
	}
}

func (s *Server) start(socket net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping {
		_ = socket.Close()
		return
	}
	if s.open == nil {
		s.open = map[*connection]struct{}{}
	}
	c := newConnection(s, socket)
	s.open[c] = struct{}{}
	s.running.Go(func() {
		c.serve()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.open, c)
	})
}

// Stop asks the callers to finish their streams and hang up, and cuts off those that have not when ctx ends.
func (s *Server) Stop(ctx context.Context) {
	s.mu.Lock()
	s.stopping = true
	open := slices.Collect(maps.Keys(s.open))
	s.mu.Unlock()
	for _, c := range open {
		defer context.AfterFunc(ctx, func() { _ = c.socket.Close() })()
		s.running.Go(c.goAway)
	}
	s.running.Wait()
}
