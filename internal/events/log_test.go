package events

import (
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestReaderGetsEachEventOnceOrIsToldOfIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log := NewLog()
		log.Add(Event{})
		last := log.Read(Query{}).Last
		for _, burst := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 7, Capacity - 1, Capacity, Capacity + 1}), 1, 3).Draw(t, "bursts") {
			for range burst {
				log.Add(Event{})
			}
			page := log.Read(Query{After: last})
			if len(page.Events) != min(burst, Capacity) || int(page.Missed) != burst-len(page.Events) {
				t.Fatalf("got %d events and %d missed of %d", len(page.Events), page.Missed, burst)
			}
			for i, e := range page.Events {
				if want := last + page.Missed + uint64(i) + 1; e.Sequence != want {
					t.Fatalf("got sequence %d, want %d", e.Sequence, want)
				}
			}
			last = page.Last
		}
	})
}

func messagesIn(page Page) (messages []string) {
	for _, e := range page.Events {
		messages = append(messages, e.Message)
	}
	return messages
}

func TestQuerySelectsAndLongMessagesAreCut(t *testing.T) {
	log := NewLog()
	log.Add(Event{Message: "x" + strings.Repeat("é", maxMessage)})
	log.Add(Event{Message: "newest"})
	if got := messagesIn(log.Read(Query{Limit: 1})); !slices.Equal(got, []string{"newest"}) {
		t.Errorf("got %q", got)
	}
	if got := messagesIn(log.Read(Query{Since: time.Now().Add(time.Hour)})); got != nil {
		t.Errorf("got %q from the future", got)
	}
	if long := log.Read(Query{}).Events[0].Message; len(long) > maxMessage+len("…") || !utf8.ValidString(long) {
		t.Errorf("got %d bytes: %q", len(long), long)
	}
}

func TestOnlyChangesAreLogged(t *testing.T) {
	lost := func(cause string) Facts {
		return Facts{"redis": {Began: Event{Message: cause}, State: "lost", Ended: "back"}}
	}
	looks := []Facts{nil, lost("refused"), lost("timed out"), {"edit": {Began: Event{Message: "one"}}}, {"edit": {Began: Event{Message: "two"}}}, nil}
	log := NewLog()
	for i := range looks[1:] {
		log.AddChanges(looks[i], looks[i+1])
	}
	if got := messagesIn(log.Read(Query{})); !slices.Equal(got, []string{"refused", "back", "one", "two"}) {
		t.Errorf("got %q", got)
	}
}
