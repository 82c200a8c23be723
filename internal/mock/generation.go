package mock

import (
	"net/http"
	"sync"
	"time"

	"tradewind/internal/llm"
)

const (
	stallCommentInterval = 250 * time.Millisecond
	// flushSize bounds what gathers while tokens are due faster than they can be sent.
	flushSize = 16 << 10
)

// schedule gives each token a time counted from the start, so that late wake-ups don't add up.
type schedule struct {
	first    time.Time
	interval time.Duration
}

func (s *Server) newSchedule(promptTokens int, fault Fault) schedule {
	factor := 1.0
	if fault.Kind == FaultSlow {
		factor = fault.Factor
	}
	slowed := func(d time.Duration) time.Duration { return time.Duration(float64(d) * factor) }
	var reading time.Duration
	if s.options.PrefillRate > 0 {
		reading = slowed(time.Duration(float64(promptTokens) / s.options.PrefillRate * float64(time.Second)))
	}
	read := time.Now().Add(reading)
	if s.options.SerialPrefill {
		read = s.prefill.join(reading)
	}
	return schedule{read.Add(slowed(s.options.FirstToken)), slowed(s.options.TokenInterval)}
}

// prefillQueue gives prompts their turns.
type prefillQueue struct {
	mu   sync.Mutex
	free time.Time
}

// join returns when a prompt that takes reading by itself will have been read.
func (q *prefillQueue) join(reading time.Duration) time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	if now := time.Now(); q.free.Before(now) {
		q.free = now
	}
	q.free = q.free.Add(reading)
	return q.free
}

// until is the wait for the token with the given index.
func (s schedule) until(token int) time.Duration {
	return time.Until(s.first.Add(time.Duration(max(token, 0)) * s.interval))
}

// generation is one request while it holds a slot.
type generation struct {
	reply
	w        http.ResponseWriter
	r        *http.Request
	dialect  llm.Dialect
	fault    Fault
	schedule schedule
	pending  events
}

func (g *generation) plain() (rest []byte, err error) {
	if err := g.sleep(g.schedule.until(g.tokens - 1)); err != nil {
		return nil, err
	}
	body := g.whole()
	switch g.fault.Kind {
	case FaultErrorEvent:
		body = errorFor(g.fault.Status, g.r).body(g.dialect)
	case FaultTruncate:
		body = body[:len(body)/2]
	}
	announceJSON(g.w, len(body))
	if g.fault.Kind == FaultCut {
		body = body[:len(body)/2]
	}
	return body, nil
}

func (g *generation) streamed() (rest []byte, err error) {
	g.w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	g.w.Header().Set("Cache-Control", "no-cache")
	g.stream.preamble(&g.pending)
	g.pending.flushTo(g.w)

	tokens := g.tokens
	if g.fault.breaksAnswer() {
		tokens = min(tokens, g.fault.After)
	}
	for i := range tokens {
		if err := g.awaitToken(i); err != nil {
			return nil, err
		}
		g.stream.token(&g.pending, i)
	}
	if !g.fault.breaksAnswer() {
		g.stream.finish(&g.pending)
		return g.pending.Bytes(), nil
	}

	// The fault strikes when the next token was due.
	if err := g.awaitToken(tokens); err != nil {
		return nil, err
	}
	switch g.fault.Kind {
	case FaultStall:
		return nil, g.stall()
	case FaultErrorEvent:
		g.stream.fail(&g.pending, errorFor(g.fault.Status, g.r))
	}
	return g.pending.Bytes(), nil
}

// awaitToken sends what has gathered before it waits. Tokens that are already due share a write.
func (g *generation) awaitToken(i int) error {
	if g.pending.Len() >= flushSize || g.pending.Len() > 0 && g.schedule.until(i) > 0 {
		g.pending.flushTo(g.w)
	}
	return g.sleep(g.schedule.until(i))
}

// stall keeps the connection busy with nothing until the client leaves.
func (g *generation) stall() error {
	for {
		g.pending.WriteString(": keep-alive\n\n")
		g.pending.flushTo(g.w)
		if err := g.sleep(stallCommentInterval); err != nil {
			return err
		}
	}
}

// sleep returns an error if the client has left.
func (g *generation) sleep(d time.Duration) error {
	ctx := g.r.Context()
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
