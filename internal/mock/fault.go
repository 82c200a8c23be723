package mock

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"tradewind/internal/llm"
)

// FaultKind is a way of failing. The empty kind is healthy.
type FaultKind string

// The kinds of fault. A plain call is one that is not streamed.
const (
	// FaultStatus answers with Status, in the API's error shape.
	FaultStatus FaultKind = "status"
	// FaultQuota answers 429 insufficient_quota.
	FaultQuota FaultKind = "quota"
	// FaultHang never sends headers.
	FaultHang FaultKind = "hang"
	// FaultStall sends After tokens and then only comments. A plain call hangs.
	FaultStall FaultKind = "stall"
	// FaultReset resets the connection before any reply.
	FaultReset FaultKind = "reset"
	// FaultErrorEvent sends After tokens and then an error event. A plain call gets an error body under 200.
	FaultErrorEvent FaultKind = "error-event"
	// FaultCut sends After tokens, or half a plain body, and drops the connection.
	FaultCut FaultKind = "cut"
	// FaultTruncate sends After tokens, or half a plain body, and ends the HTTP reply cleanly.
	FaultTruncate FaultKind = "truncate"
	// FaultSlow multiplies every time by Factor.
	FaultSlow FaultKind = "slow"
)

var faultKinds = []FaultKind{
	FaultStatus, FaultQuota, FaultHang, FaultStall, FaultReset, FaultErrorEvent, FaultCut, FaultTruncate, FaultSlow,
}

const (
	defaultFaultStatus = http.StatusServiceUnavailable
	defaultSlowdown    = 10
	maxFaultSize       = 4 << 10
)

// Fault says how inference fails. Health, models and metrics are never affected.
type Fault struct {
	Kind FaultKind `json:"kind,omitempty"`
	// Status is the status of FaultStatus, and picks the error of FaultErrorEvent. Zero means 503.
	Status int `json:"status,omitempty"`
	// RetryAfter is sent as that header by FaultStatus and FaultQuota.
	RetryAfter string `json:"retry_after,omitempty"`
	// Rate is the share of requests that fail, spread evenly. Zero means all.
	Rate float64 `json:"rate,omitempty"`
	// Factor is FaultSlow's multiplier. Zero means 10.
	Factor float64 `json:"factor,omitempty"`
	// After is how many tokens a stream gets before it fails.
	After int `json:"after,omitempty"`
}

// ParseFault reads a fault as JSON or as the bare name of a kind. Empty text is healthy.
func ParseFault(text string) (Fault, error) {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "{") {
		f := Fault{Kind: FaultKind(text)}
		return f, f.check()
	}
	var f Fault
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&f); err != nil {
		return Fault{}, fmt.Errorf("reading the fault: %w", err)
	}
	return f, f.check()
}

func (f Fault) check() error {
	switch {
	case f == Fault{}:
		return nil
	case !slices.Contains(faultKinds, f.Kind):
		return fmt.Errorf("the kind of fault is %q, and must be one of %v", f.Kind, faultKinds)
	case f.Status != 0 && (f.Status < 400 || f.Status > 599):
		return errors.New("status must be from 400 to 599")
	case f.Rate < 0 || f.Rate > 1:
		return errors.New("rate must be from 0 to 1")
	case f.Factor < 0 || f.After < 0:
		return errors.New("factor and after must not be negative")
	}
	return nil
}

// SetFault applies to the requests that arrive from now on. The zero Fault is healthy.
func (s *Server) SetFault(f Fault) { s.fault.Store(&activeFault{Fault: f}) }

type activeFault struct {
	Fault
	requests atomic.Int64
}

// next is the fault for the next request, with defaults filled in. It counts rather than draws, so that a
// test can expect an exact number of failures.
func (a *activeFault) next() Fault {
	f := a.Fault
	if f.Rate > 0 {
		if n := float64(a.requests.Add(1)); math.Floor(n*f.Rate) == math.Floor((n-1)*f.Rate) {
			return Fault{}
		}
	}
	f.Status = cmp.Or(f.Status, defaultFaultStatus)
	f.Factor = cmp.Or(f.Factor, defaultSlowdown)
	return f
}

// breaksAnswer reports whether the answer starts well and does not finish.
func (f Fault) breaksAnswer() bool {
	return f.Kind == FaultStall || f.Kind == FaultErrorEvent || f.Kind == FaultCut || f.Kind == FaultTruncate
}

func (s *Server) serveFault(w http.ResponseWriter, r *http.Request) {
	if !allow(w, r, http.MethodGet, http.MethodPut, http.MethodDelete) {
		return
	}
	switch r.Method {
	case http.MethodPut:
		text, readErr := io.ReadAll(http.MaxBytesReader(w, r.Body, maxFaultSize))
		fault, parseErr := ParseFault(string(text))
		if err := cmp.Or(readErr, parseErr); err != nil {
			badRequest(err).send(w, llm.OpenAI)
			return
		}
		s.SetFault(fault)
	case http.MethodDelete:
		s.SetFault(Fault{})
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(s.fault.Load().Fault)
}
