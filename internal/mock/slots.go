package mock

import (
	"container/list"
	"context"
	"errors"
	"sync"
)

var errQueueFull = errors.New("the queue is full")

// slots admits requests in order of arrival. A size of zero is unlimited.
type slots struct {
	size, queueSize int

	mu      sync.Mutex
	running int
	// waiting holds a channel per request, which is closed to hand it a slot.
	waiting list.List
}

// acquire waits for a slot, which the caller must release unless there is an error.
func (s *slots) acquire(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.size <= 0 || s.running < s.size {
		s.running++
		return nil
	}
	if s.queueSize > 0 && s.waiting.Len() >= s.queueSize {
		return errQueueFull
	}
	turn := make(chan struct{})
	place := s.waiting.PushBack(turn)

	s.mu.Unlock()
	select {
	case <-turn:
	case <-ctx.Done():
	}
	s.mu.Lock()

	// A slot handed over just as the client left must still be taken, or it would be lost.
	select {
	case <-turn:
		return nil
	default:
		s.waiting.Remove(place)
		return ctx.Err()
	}
}

func (s *slots) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if next := s.waiting.Front(); next != nil {
		close(s.waiting.Remove(next).(chan struct{}))
		return
	}
	s.running--
}

func (s *slots) load() (running, waiting int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running, s.waiting.Len()
}
