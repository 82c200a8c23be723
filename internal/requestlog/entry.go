// Package requestlog writes one line of JSON for each attempt that has ended, for analysis and for replay.
package requestlog

import (
	"errors"
	"fmt"
	"time"
)

const (
	// Version changes when a field is removed or changes its meaning, and not when one is added.
	Version = 1
	// VersionField tells a request log from other JSON lines.
	VersionField = "version"
)

// Entry is one line. It holds nothing that a client or a backend wrote, apart from counts and the request's id.
type Entry struct {
	Version int `json:"version"`
	// Time is when the attempt started.
	Time      time.Time `json:"time"`
	RequestID string    `json:"request_id,omitempty"`
	Tenant    string    `json:"tenant"`
	// Model is the name or pattern in the config.
	Model    string `json:"model"`
	Backend  string `json:"backend"`
	Endpoint string `json:"endpoint"`
	Outcome  string `json:"outcome"`
	Streamed bool   `json:"streamed"`
	// InputTokens includes CachedTokens.
	InputTokens  int64 `json:"input_tokens"`
	CachedTokens int64 `json:"cached_tokens"`
	OutputTokens int64 `json:"output_tokens"`
	// FirstToken and Total are in seconds. Only a stream that had a first token has the former.
	FirstToken float64 `json:"first_token_seconds,omitempty"`
	Total      float64 `json:"total_seconds"`
	Cost       float64 `json:"cost_usd"`
	// Estimated says that the backend did not report the tokens, so that they and the cost are estimates.
	Estimated bool `json:"estimated,omitempty"`
}

// Check reports why an entry that was read from a file can't be used.
func (e *Entry) Check() error {
	switch {
	case e.Version > Version:
		return fmt.Errorf("it has version %d, and this Tradewind reads version %d; use a newer one", e.Version, Version)
	case e.Version < 1 || e.Time.IsZero() || e.Model == "" || e.Outcome == "":
		return errors.New("it needs version, time, model and outcome")
	}
	return nil
}
