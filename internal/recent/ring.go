// Package recent remembers one replica's latest attempts, so that an operator can ask what became of a request.
package recent

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
)

const (
	// Attempts that went wrong or were retries have a ring of their own, so that sound traffic can't push them out.
	usualNotes    = 16384
	troubledNotes = 4096
	// MostFound bounds the answer for an id that a client sends with every request.
	MostFound = 100
)

// ID is a request's x-request-id, in a fixed size.
type ID [56]byte

// IDOf replaces the end of a longer id with the hash of all of it.
func IDOf(header []byte) (id ID) {
	if copy(id[:], header) < len(header) {
		var hash [8]byte
		binary.BigEndian.PutUint64(hash[:], xxhash.Sum64(header))
		hex.Encode(id[len(id)-2*len(hash):], hash[:])
	}
	return id
}

func (id ID) String() string { return string(bytes.TrimRight(id[:], "\x00")) }

// Note is what one replica knows of one attempt. It points into no routing record, which would keep that alive.
type Note struct {
	Request ID
	// Bill joins the notes that two replicas have of one attempt. It is zero where no replica picked.
	Bill                   uint64
	Started                time.Time
	Tenant, Model, Backend string
	Endpoint               llm.Endpoint
	Stream                 bool
	// Unpicked says that Envoy routed the attempt by its own weights.
	Unpicked bool

	// Only the replica that was asked to pick knows these.
	Attempt  int32
	Strategy routing.Strategy
	Grounds  routing.Grounds
	Refusal  *routing.Refused

	// Only the replica that settled the attempt knows these.
	Ended, Estimated bool
	Class            llm.Class
	Status           int32
	// Detail is Envoy's word for how the attempt ended, where the access log told of it.
	Detail           string
	FirstToken, Took time.Duration
	Usage            llm.Usage
	Cost             float64
}

func (n *Note) troubled() bool {
	return n.Attempt > 1 || n.Refusal != nil || n.Ended && n.Class != llm.Success
}

// Place is where an attempt's note was last kept. Its zero value is nowhere.
type Place struct{ usual, troubled uint64 }

// Ring is safe for concurrent use.
type Ring struct {
	mu              sync.Mutex
	usual, troubled slots
}

type slots struct {
	notes   []Note
	written uint64
}

// NewRing returns an empty Ring.
func NewRing() *Ring {
	return &Ring{usual: slots{notes: make([]Note, usualNotes)}, troubled: slots{notes: make([]Note, troubledNotes)}}
}

// Keep copies note over the attempt's earlier one, or else over the oldest, and updates place.
func (r *Ring) Keep(note *Note, place *Place) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if note.troubled() {
		r.troubled.put(note, &place.troubled)
		if earlier := r.usual.at(place.usual); earlier != nil {
			*earlier = Note{}
		}
	} else {
		r.usual.put(note, &place.usual)
	}
}

// at is nil for a position that was never written or has been written over. Positions count from 1.
func (s *slots) at(position uint64) *Note {
	if size := uint64(len(s.notes)); position > 0 && s.written-position < size {
		return &s.notes[position%size]
	}
	return nil
}

func (s *slots) put(note *Note, position *uint64) {
	if s.at(*position) == nil {
		s.written++
		*position = s.written
	}
	*s.at(*position) = *note
}

// Find returns the notes of a request, up to the newest MostFound of each ring.
func (r *Ring) Find(request ID) (found []Note) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range []*slots{&r.usual, &r.troubled} {
		most := len(found) + MostFound
		for position := s.written; s.at(position) != nil && len(found) < most; position-- {
			if note := s.at(position); note.Request == request && !note.Started.IsZero() {
				found = append(found, *note)
			}
		}
	}
	return found
}
