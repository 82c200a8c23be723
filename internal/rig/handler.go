package rig

import (
	"net/http"
	"testing"
)

// StartHandler starts a backend that keeps nothing, for runs in which its own cost matters.
func StartHandler(t testing.TB, handler http.Handler) *Backend {
	t.Helper()
	return new(Backend).serve(t, handler)
}
