//go:build long

package e2e

import (
	"net/http"
	"testing"
	"time"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
)

func TestLongStreamIsNotCut(t *testing.T) {
	t.Parallel()
	expectUncutStream(t, 20*time.Minute, time.Second)
}

// At default settings, with another backend at hand and after many quick answers.
func TestLongThoughtIsAnswered(t *testing.T) {
	t.Parallel()
	a, b := rig.StartMock(t, mock.Options{FirstToken: 10 * time.Millisecond}), rig.StartMock(t, mock.Options{FirstToken: 10 * time.Millisecond})
	g := rig.Start(t, rig.Options{Config: inOrder("", a, b)})
	for range 50 {
		rig.Expect(t, g.Stream("m"), http.StatusOK, "a")
	}
	for _, backend := range []*rig.Backend{a, b} {
		backend.SetFault(mock.Fault{Kind: mock.FaultSlow, Factor: 9000})
	}
	rig.Expect(t, g.Chat("m"), http.StatusOK, "a")
	rig.Expect(t, g.Stream("m"), http.StatusOK)
}
