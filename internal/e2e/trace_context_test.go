package e2e

import (
	"net/http"
	"slices"
	"testing"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
)

func TestTraceContextReachesEveryAttempt(t *testing.T) {
	t.Parallel()
	context := []string{
		"traceparent", "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", "tracestate", "one=1,two=2",
		"baggage", "team=search;region=eu,job=42", "x-request-id", "the-callers-id",
	}
	withAndWithoutExtprocs(t, func(t *testing.T, start func(rig.Options) *rig.Gateway) {
		broken, sound := rig.StartMock(t, mock.Options{}), rig.StartMock(t, mock.Options{})
		broken.SetFault(mock.Fault{Kind: mock.FaultStatus, Status: http.StatusInternalServerError})
		g := start(rig.Options{Config: inOrder("", broken, sound)})
		rig.Expect(t, g.Chat("m", context...), http.StatusOK, "b")
		rig.Expect(t, g.Stream("m", context...), http.StatusOK, "b")
		if len(broken.Seen()) == 0 {
			t.Fatal("no request was retried")
		}
		for _, seen := range slices.Concat(broken.Seen(), sound.Seen()) {
			for pair := range slices.Chunk(context, 2) {
				if got := seen.Header.Values(pair[0]); !slices.Equal(got, pair[1:]) {
					t.Errorf("%s is %q, want %q", pair[0], got, pair[1])
				}
			}
		}
	})
}
