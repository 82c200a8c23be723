package store

import (
	"context"
	"sync"
	"time"
)

type memory struct {
	mu     sync.Mutex
	boards map[string]expiring[map[string]string]
	leases map[string]expiring[string]
	notes  memoryNotes
}

type expiring[T any] struct {
	value T
	until time.Time
}

// current is the zero value once the time has passed.
func (e expiring[T]) current() (value T, alive bool) {
	if time.Now().Before(e.until) {
		return e.value, true
	}
	return value, false
}

// NewMemory returns a store that is shared only within this process.
func NewMemory() Store {
	return &memory{boards: map[string]expiring[map[string]string]{}, leases: map[string]expiring[string]{}}
}

func (m *memory) Exchange(ctx context.Context, fleet, board, member string, report []byte) (all map[string][]byte, err error) {
	err = m.locked(ctx, func() {
		key := boardKey(fleet, board)
		reports, alive := m.boards[key].current()
		if report != nil {
			if !alive {
				reports = map[string]string{}
			}
			reports[member] = string(report)
			m.boards[key] = expiring[map[string]string]{reports, time.Now().Add(lifetimeOf(board))}
		}
		all = ownedByCaller(reports)
	})
	return all, err
}

func (m *memory) Forget(ctx context.Context, fleet, board string, members ...string) error {
	return m.locked(ctx, func() {
		for _, member := range members {
			delete(m.boards[boardKey(fleet, board)].value, member)
		}
	})
}

func (m *memory) Lease(ctx context.Context, fleet, name, holder string, ttl time.Duration) (held bool, err error) {
	err = m.locked(ctx, func() {
		key := leaseKey(fleet, name)
		owner, taken := m.leases[key].current()
		if held = !taken || owner == holder; held {
			m.leases[key] = expiring[string]{holder, time.Now().Add(ttl)}
		}
	})
	return held, err
}

func (m *memory) Release(ctx context.Context, fleet, name, holder string) error {
	return m.locked(ctx, func() {
		if key := leaseKey(fleet, name); m.leases[key].value == holder {
			delete(m.leases, key)
		}
	})
}

func (*memory) Close() error { return nil }

// locked refuses an ended context as Redis would, so that callers behave the same on both.
func (m *memory) locked(ctx context.Context, f func()) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
	return nil
}
