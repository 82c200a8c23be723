// Package replicated keeps a small map the same on every xds replica, through restarts and flushes of Redis.
//
// Each replica holds the whole map, checkpoints it and publishes it. For each key the last writer wins. A deleted
// key keeps its version for ever, so no old checkpoint can bring it back; keys should therefore be few, such as
// names from the config.
package replicated

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"sync"
	"time"

	"tradewind/internal/statedir"
	"tradewind/internal/store"
)

// Replica is what all the maps of one process have in common.
type Replica struct {
	// Name must be unique to this process within the fleet.
	Name     string
	Fleet    func() string
	StateDir string
	Store    store.Store
	// Isolated says that there may be other replicas, and that Store does not reach them.
	Isolated bool
	Log      *slog.Logger
}

// Map is safe for concurrent use. Its values travel as JSON, and must not be changed once they are in it.
type Map[V any] struct {
	replica Replica
	name    string
	file    statedir.File[entries[V]]

	// writing lets one change through at a time, and keeps readers from waiting for the disk. It is taken before mu.
	writing sync.Mutex
	// unsaved says that entries from other replicas could not be checkpointed yet.
	unsaved bool

	mu      sync.Mutex
	entries entries[V]
	changed chan struct{}

	board board
}

type entry[V any] struct {
	// Version is the time of writing, or later if need be to pass every version that the writer knew.
	Version int64  `json:"version"`
	Writer  string `json:"writer"`
	// Value is nil for a deleted key.
	Value *V `json:"value,omitempty"`
}

func (e entry[V]) supersedes(other entry[V]) bool {
	return e.Version > other.Version || e.Version == other.Version && e.Writer > other.Writer
}

// entries are replaced, never changed.
type entries[V any] map[string]entry[V]

func (e entries[V]) with(newer entries[V]) entries[V] {
	all := entries[V]{}
	maps.Copy(all, e)
	maps.Copy(all, newer)
	return all
}

func (e entries[V]) values() map[string]V {
	values := make(map[string]V, len(e))
	for key, written := range e {
		if written.Value != nil {
			values[key] = *written.Value
		}
	}
	return values
}

func checkpoint[V any](stateDir, name string, format int) statedir.File[entries[V]] {
	return statedir.File[entries[V]]{Path: filepath.Join(stateDir, name+".json"), Format: format}
}

// Saved reads a map's checkpoint without joining its replicas.
func Saved[V any](stateDir, name string, format int) (map[string]V, error) {
	saved, err := checkpoint[V](stateDir, name, format).Load()
	if err != nil {
		return nil, fmt.Errorf("state_dir: %w", err)
	}
	return saved.values(), nil
}

// Open restores the map from name.json in the state folder, and catches up with the other replicas if it can.
// format changes when an older release would misread V. Call Run to stay in step.
func Open[V any](ctx context.Context, replica Replica, name string, format int) (*Map[V], error) {
	m := &Map[V]{
		replica: replica, name: name, changed: make(chan struct{}),
		file: checkpoint[V](replica.StateDir, name, format),
	}
	var err error
	if m.entries, err = m.file.Load(); err != nil {
		return nil, fmt.Errorf("state_dir: %w", err)
	}
	_ = m.Trade(ctx) // The checkpoint is enough to start from, and Run tries again.
	return m, nil
}

// Read returns a copy of the map, and a channel that is closed at the next change.
func (m *Map[V]) Read() (values map[string]V, changed <-chan struct{}) {
	current, changed := m.current()
	return current.values(), changed
}

func (m *Map[V]) current() (entries[V], <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.entries, m.changed
}

// Changes maps keys to their new values. Nil deletes.
type Changes[V any] map[string]*V

// Update applies the changes that decide returns, once they are on disk. After an error nothing has changed.
// The other replicas hear of them at the next trade, or from Tell.
func (m *Map[V]) Update(decide func(values map[string]V) (Changes[V], error)) error {
	m.writing.Lock()
	defer m.writing.Unlock()
	values, _ := m.Read()
	changes, err := decide(values)
	if err != nil || len(changes) == 0 {
		return err
	}
	current, _ := m.current()
	version := time.Now().UnixMicro()
	for _, e := range current {
		version = max(version, e.Version+1)
	}
	written := entries[V]{}
	for key, value := range changes {
		written[key] = entry[V]{version, m.replica.Name, value}
	}
	next := current.with(written)
	if err := m.file.Save(next); err != nil {
		return fmt.Errorf("nothing was changed, because state_dir can't be written: %w", err)
	}
	m.replace(next)
	return nil
}

// merge applies other replicas' entries even if they can't be saved, since those replicas have saved them.
func (m *Map[V]) merge(others []entries[V]) {
	m.writing.Lock()
	defer m.writing.Unlock()
	current, _ := m.current()
	newer := entries[V]{}
	for _, theirs := range others {
		for key, e := range theirs {
			if e.supersedes(current[key]) && e.supersedes(newer[key]) {
				newer[key] = e
			}
		}
	}
	if len(newer) > 0 {
		current = current.with(newer)
		m.replace(current)
	} else if !m.unsaved {
		return
	}
	err := m.file.Save(current)
	if err != nil && !m.unsaved {
		m.replica.Log.Error("another replica's change is in force here, but state_dir can't be written", "error", err)
	}
	m.unsaved = err != nil
}

func (m *Map[V]) replace(next entries[V]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	close(m.changed)
	m.entries, m.changed = next, make(chan struct{})
}
