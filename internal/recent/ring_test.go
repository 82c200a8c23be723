package recent

import (
	"strings"
	"testing"
	"time"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
)

func noteOf(id string) Note { return Note{Request: IDOf([]byte(id)), Started: time.Now(), Attempt: 1} }

func TestFailureOutlastsSoundTraffic(t *testing.T) {
	ring, sound, failed := NewRing(), noteOf("sound"), noteOf("failed")
	var soundPlace, failedPlace Place
	ring.Keep(&sound, &soundPlace)
	ring.Keep(&failed, &failedPlace)
	failed.Ended, failed.Class = true, llm.Broken
	ring.Keep(&failed, &failedPlace)
	if found := ring.Find(failed.Request); len(found) != 1 || !found[0].Ended {
		t.Fatalf("want the ended note alone, got %+v", found)
	}

	other := noteOf("other")
	for range usualNotes {
		ring.Keep(&other, &Place{})
	}
	if got := [3]int{len(ring.Find(sound.Request)), len(ring.Find(failed.Request)), len(ring.Find(other.Request))}; got != [3]int{0, 1, MostFound} {
		t.Errorf("found %v", got)
	}
	// An attempt that outlasts its slot gets a new one when it ends.
	sound.Ended = true
	ring.Keep(&sound, &soundPlace)
	if found := ring.Find(sound.Request); len(found) != 1 || !found[0].Ended {
		t.Errorf("got %+v", found)
	}
}

func TestLongIDsStayApart(t *testing.T) {
	start := strings.Repeat("x", 200)
	if IDOf([]byte(start+"a")) == IDOf([]byte(start+"b")) || IDOf([]byte("short")).String() != "short" {
		t.Error("ids are mixed up")
	}
}

func TestKeepingAllocatesNothing(t *testing.T) {
	ring, header := NewRing(), []byte(strings.Repeat("x", 200))
	if allocations := testing.AllocsPerRun(100, func() { ring.Keep(&Note{Request: IDOf(header), Backend: "a"}, &Place{}) }); allocations > 0 {
		t.Errorf("got %v allocations", allocations)
	}
}

func TestJoinMatchesPickAndEndAcrossReplicas(t *testing.T) {
	now := time.Now()
	attempts := Join(map[string][]Note{
		"x": {{Bill: 2, Started: now.Add(time.Second), Backend: "b", Ended: true, Cost: 3}, {Started: now.Add(time.Minute), Unpicked: true}},
		"y": {{Bill: 2, Started: now.Add(time.Second), Backend: "b", Attempt: 2, Strategy: routing.Ordered}, {Started: now, Refusal: &routing.Refused{}}},
	})
	if len(attempts) != 3 || attempts[0].Refusal == nil || !attempts[2].Unpicked {
		t.Fatalf("got %+v", attempts)
	}
	if a := attempts[1]; a.Number != 2 || a.Pick.Extproc != "y" || a.End.Extproc != "x" || a.End.Cost != 3 {
		t.Errorf("got %+v", a)
	}
}

func BenchmarkKeep(b *testing.B) {
	ring, note := NewRing(), noteOf("id")
	for b.Loop() {
		var place Place
		ring.Keep(&note, &place)
		ring.Keep(&note, &place)
	}
}
