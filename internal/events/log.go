// Package events keeps what an xds replica saw happen lately, for operators to read.
package events

import (
	"crypto/rand"
	"strings"
	"sync"
	"time"
)

const (
	// Capacity is the number of events that a Log keeps.
	Capacity = 5000
	// maxMessage bounds a message that quotes a config's mistakes or a driver's output.
	maxMessage = 2000
)

// Kind is what an event is about.
type Kind string

// The kinds of event.
const (
	Target   Kind = "target"
	Override Kind = "override"
	Config   Kind = "config"
	Redis    Kind = "redis"
	Extproc  Kind = "extproc"
	Envoy    Kind = "envoy"
	Budget   Kind = "budget"
	Canary   Kind = "canary"
	Price    Kind = "price"
	Plan     Kind = "plan"
	Pool     Kind = "pool"
)

// Event is one change. Its message is a whole sentence, which names what changed.
type Event struct {
	// Sequence counts from 1, and Add sets it and Time.
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time"`
	Kind     Kind      `json:"kind"`
	// Warning marks a change for the worse.
	Warning bool   `json:"warning"`
	Model   string `json:"model,omitempty"`
	Backend string `json:"backend,omitempty"`
	Message string `json:"message"`
}

// Page is the answer of the events call.
type Page struct {
	// Log is new each time xds starts, and sequences then begin again.
	Log string `json:"log"`
	// Events are oldest first.
	Events []Event `json:"events"`
	// Last is the sequence of the newest event, to ask for those after it.
	Last uint64 `json:"last"`
	// Missed counts the events after the query's sequence that are no longer kept.
	Missed uint64 `json:"missed,omitempty"`
}

// Query selects events. Its zero value selects all that are kept.
type Query struct {
	After uint64
	Since time.Time
	// Limit keeps only that many of the newest, unless it is 0.
	Limit int
}

// Log keeps the latest events in memory. It is safe for concurrent use.
type Log struct {
	id string

	mu   sync.Mutex
	ring [Capacity]Event
	last uint64
}

// NewLog returns an empty Log.
func NewLog() *Log { return &Log{id: rand.Text()[:8]} }

// Add notes that e happened now. A nil Log drops it.
func (l *Log) Add(e Event) {
	if l == nil {
		return
	}
	if len(e.Message) > maxMessage {
		e.Message = strings.ToValidUTF8(e.Message[:maxMessage], "") + "…"
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last++
	e.Sequence, e.Time = l.last, time.Now().UTC()
	l.ring[l.last%Capacity] = e
}

// Read returns the events that q selects.
func (l *Log) Read(q Query) Page {
	l.mu.Lock()
	defer l.mu.Unlock()
	page := Page{Log: l.id, Events: []Event{}, Last: l.last}
	dropped := l.last - min(l.last, Capacity)
	if q.After > 0 && q.After < dropped {
		page.Missed = dropped - q.After
	}
	for before := max(q.After, dropped); before < l.last; before++ {
		if e := l.ring[(before+1)%Capacity]; !e.Time.Before(q.Since) {
			page.Events = append(page.Events, e)
		}
	}
	if q.Limit > 0 {
		page.Events = page.Events[max(0, len(page.Events)-q.Limit):]
	}
	return page
}
