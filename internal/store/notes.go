package store

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

// NoteLifetime is how long a note is kept. Notes are the one thing that grows with traffic.
const NoteLifetime = 7 * 24 * time.Hour

// notesInMemory is half of the most that the memory store keeps.
const notesInMemory = 100_000

func noteKey(fleet, key string) string { return keyPrefix(fleet) + "note:" + key }

func (s *redisStore) Remember(ctx context.Context, fleet string, notes map[string]string) error {
	pipe := s.client.Pipeline()
	for key, value := range notes {
		pipe.Set(ctx, noteKey(fleet, key), value, NoteLifetime)
	}
	_, err := s.await(ctx, func() error {
		_, err := pipe.Exec(ctx)
		return err
	})
	return err
}

func (s *redisStore) Recall(ctx context.Context, fleet, key string) (string, error) {
	var value string
	_, err := s.await(ctx, func() (err error) {
		if value, err = s.client.Get(ctx, noteKey(fleet, key)).Result(); errors.Is(err, redis.Nil) {
			return nil
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return value, nil
}

// memoryNotes forgets its older half when the newer is full.
type memoryNotes struct{ newer, older map[string]expiring[string] }

func (m *memory) Remember(ctx context.Context, fleet string, notes map[string]string) error {
	return m.locked(ctx, func() {
		for key, value := range notes {
			if m.notes.newer == nil || len(m.notes.newer) >= notesInMemory {
				m.notes = memoryNotes{newer: map[string]expiring[string]{}, older: m.notes.newer}
			}
			m.notes.newer[noteKey(fleet, key)] = expiring[string]{value, time.Now().Add(NoteLifetime)}
		}
	})
}

func (m *memory) Recall(ctx context.Context, fleet, key string) (value string, err error) {
	err = m.locked(ctx, func() {
		var found bool
		if value, found = m.notes.newer[noteKey(fleet, key)].current(); !found {
			value, _ = m.notes.older[noteKey(fleet, key)].current()
		}
	})
	return value, err
}
