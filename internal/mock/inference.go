package mock

import (
	"errors"
	"net/http"

	"tradewind/internal/llm"
)

func (s *Server) serveInference(w http.ResponseWriter, r *http.Request, endpoint llm.Endpoint) {
	s.requests.Add(1)
	dialect := endpoint.Dialect()
	body, err := readBody(w, r)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		apiError{status: http.StatusRequestEntityTooLarge}.send(w, dialect)
		return
	}
	if err != nil {
		s.abandon()
	}
	if s.options.Observe != nil {
		s.options.Observe(r, body)
	}
	if !s.authorized(r) {
		errorFor(http.StatusUnauthorized, r).send(w, dialect)
		return
	}
	fault := s.fault.Load().next()
	if refuse(w, r, dialect, fault) {
		return
	}
	work, err := newReply(s.options, endpoint, body)
	if fault.Kind == FaultHang || fault.Kind == FaultStall && work.stream == nil {
		s.hang(r)
		s.abandon()
	}
	if err != nil {
		badRequest(err).send(w, dialect)
		return
	}

	rest, err := s.generate(&generation{w: w, r: r, dialect: dialect, reply: work, fault: fault})
	if errors.Is(err, errQueueFull) {
		apiError{status: http.StatusServiceUnavailable, message: "The request queue is full."}.send(w, dialect)
		return
	}
	if err != nil {
		s.abandon()
	}
	if !fault.breaksAnswer() {
		s.completed.Add(1)
	}
	_, _ = w.Write(rest)
	if fault.Kind == FaultCut {
		dropConnection(w)
	}
}

// refuse applies the faults that end a request at once, and reports whether this is one.
func refuse(w http.ResponseWriter, r *http.Request, dialect llm.Dialect, fault Fault) bool {
	var refusal apiError
	switch fault.Kind {
	case FaultReset:
		resetConnection(w)
		return true
	case FaultStatus:
		refusal = errorFor(fault.Status, r)
	case FaultQuota:
		refusal = quotaError
	default:
		return false
	}
	if fault.RetryAfter != "" {
		w.Header().Set("Retry-After", fault.RetryAfter)
	}
	refusal.send(w, dialect)
	return true
}

// hang takes no slot, or a full queue would start answering for a backend that is meant to be silent.
func (s *Server) hang(r *http.Request) {
	s.hanging.Add(1)
	defer s.hanging.Add(-1)
	<-r.Context().Done()
}

// abandon does not return, since a handler that did would end its reply as if all were well.
func (s *Server) abandon() {
	s.cancelled.Add(1)
	panic(http.ErrAbortHandler)
}

// generate holds a slot for as long as the answer takes. It returns the end of the reply unsent, so that the
// slot is free and the counts are right by the time the client has it.
func (s *Server) generate(g *generation) (rest []byte, err error) {
	if err := s.slots.acquire(g.r.Context()); err != nil {
		return nil, err
	}
	defer s.slots.release()
	g.schedule = s.newSchedule(g.promptTokens, g.fault)
	if g.stream != nil {
		return g.streamed()
	}
	return g.plain()
}
