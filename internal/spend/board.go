package spend

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"time"

	"tradewind/internal/store"
)

const (
	// TradeInterval is how often each process publishes its spend and reads the others'.
	TradeInterval = 250 * time.Millisecond
	// tradeTimeout allows for a Redis on another continent.
	tradeTimeout = time.Second
	// postFormat changes when an older release would misread a post.
	postFormat = 1
)

// post is what one process publishes on the spend board. It holds running totals, never increments.
type post struct {
	Format int `json:"format"`
	// Hour is the writer's current one. Its sheets of earlier hours will not change again.
	Hour  Hour   `json:"hour"`
	Pages ledger `json:"pages,omitempty"`

	// Beat changes with each post of a meter that is applying a cap.
	Beat uint64 `json:"beat,omitempty"`
	// InFlight is the expected cost of a meter's requests under a budget.
	InFlight amounts `json:"in_flight,omitempty"`

	// Saved is a keeper's word to each writer that it has a checkpoint of the writer's hours before this one.
	Saved map[string]Hour `json:"saved,omitempty"`
}

// member is another process as last read from the board.
type member struct {
	post
	encoded []byte
	// silence counts the reads since its post changed.
	silence int
}

// board is one process's view of the spend board.
type board struct {
	store store.Store
	self  string
	// members leaves out this process, and any whose post it can't read.
	members map[string]*member
}

// exchange publishes own and reads the others' posts. It reports whether it could read them, which a full Redis
// allows even as it refuses the write.
func (b *board) exchange(ctx context.Context, fleet string, own []byte) (read bool, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tradeTimeout)
	defer cancel()
	posts, err := b.store.Exchange(ctx, fleet, store.SpendBoard, b.self, own)
	if posts == nil {
		return false, err
	}
	delete(posts, b.self)
	maps.DeleteFunc(b.members, func(name string, _ *member) bool { return posts[name] == nil })
	for name, encoded := range posts {
		if known := b.members[name]; known != nil && bytes.Equal(known.encoded, encoded) {
			known.silence++
			continue
		}
		if m := (&member{encoded: encoded}); json.Unmarshal(encoded, &m.post) == nil && m.Format == postFormat {
			b.members[name] = m
		} else {
			delete(b.members, name)
		}
	}
	return true, err
}

// every calls act at each interval until ctx ends.
func every(ctx context.Context, interval time.Duration, act func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			act()
		case <-ctx.Done():
			return
		}
	}
}
