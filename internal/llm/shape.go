package llm

import "cmp"

// UsualEventSize is the bytes that one token takes in an event stream, with its JSON around it.
const UsualEventSize = 200

// StreamShape is how a stream began, which is what the length of its answer is guessed from when no usage comes.
type StreamShape struct {
	// Preamble is the bytes before the first token's event, and Event is the size of that event.
	Preamble, Event int64
}

// TokensIn takes each event in the first size bytes of the stream for one token.
func (s StreamShape) TokensIn(size int64) float64 {
	tokens := float64(max(size-s.Preamble, 0)) / float64(cmp.Or(s.Event, UsualEventSize))
	if s.Event > 0 {
		return max(tokens, 1)
	}
	return tokens
}
