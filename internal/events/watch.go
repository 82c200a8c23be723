package events

import (
	"cmp"
	"maps"
	"slices"
)

// Fact is something that holds for a while.
type Fact struct {
	// Began is logged when the fact is first seen, and again whenever its State changes.
	Began Event
	// State is Began's message unless it is set.
	State string
	// Ended is logged once the fact no longer holds, unless it is empty. EndIsBad makes that a warning.
	Ended    string
	EndIsBad bool
}

func (f Fact) state() string { return cmp.Or(f.State, f.Began.Message) }

// Facts are all those of one source that hold at one time, each under a key that it keeps.
type Facts map[string]Fact

// AddChanges logs what differs between two looks at one source.
func (l *Log) AddChanges(before, after Facts) {
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if _, holds := after[key]; !holds && before[key].Ended != "" {
			ended := before[key].Began
			ended.Message, ended.Warning = before[key].Ended, before[key].EndIsBad
			l.Add(ended)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if before[key].state() != after[key].state() {
			l.Add(after[key].Began)
		}
	}
}
