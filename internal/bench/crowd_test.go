//go:build bench

package bench

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tradewind/internal/rig"
)

const (
	crowdSize         = 5000
	inChunks, byHTTP2 = "HTTP/1.1, in chunks", "HTTP/2"
	// The bounds that docs/benchmarks.md states, for default settings.
	envoyBound, extprocBound = 2560 << 20, 768 << 20
)

// heldAnswer sends a token a second until release is closed, and then the rest at once.
func heldAnswer(release <-chan struct{}, running *atomic.Int64) canned {
	return canned{tokens: answerTokens, pace: func(_ *http.Request, token int, flush func()) {
		if flush(); token == 1 {
			running.Add(1)
		}
		select {
		case <-release:
		case <-time.After(time.Second):
		}
	}}
}

// holdStreams opens count streams over stagger, and returns when every one has had a token.
func holdStreams(t *testing.T, g *rig.Gateway, answer canned, running *atomic.Int64, count int, stagger time.Duration) *load {
	ask := answer.call("m", 1<<10, paced, "authorization", "Bearer tenant-key")
	ask.patience = 5 * time.Minute
	streams := closedLoop(g.Client, count, stagger, always(ask))
	streams.stopping.Store(true)
	rig.Eventually(t, "every stream runs", func() bool {
		return int(running.Load())+len(streams.latest(count)) >= count
	})
	return streams
}

func TestCrowdOfStreams(t *testing.T) {
	release, running := make(chan struct{}), new(atomic.Int64)
	answer := heldAnswer(release, running)
	g := startMeasured(t, answer.start(t))
	envoy, extproc := g.Envoy.PID(), g.Extprocs[0].PID()
	envoyBefore, extprocBefore := watchMemory(t, envoy)(), watchMemory(t, extproc)()

	streams := holdStreams(t, g, answer, running, crowdSize, 5*time.Second)
	time.Sleep(10 * time.Second)
	inFlight := int(g.Metric("tradewind_target_in_flight"))
	envoyGrowth, extprocGrowth := watchMemory(t, envoy)()-envoyBefore, watchMemory(t, extproc)()-extprocBefore
	close(release)
	all := streams.stop()
	all.printLosses("Streams lost")
	expectNoFallback(t, g)

	report := newTable("Streams at once, of a token a second, with prompts of 1 KB",
		"Streams", "Counted in flight", "Lost", "KiB for each in Envoy", "In the extproc", "")
	report.add(len(all), inFlight, all.lost(), envoyGrowth/crowdSize>>10, extprocGrowth/crowdSize>>10,
		target(t, all.lost() == 0 && inFlight == crowdSize, "every stream is counted and none is lost"))
	report.print()
}

func TestCrowdOfUploads(t *testing.T) {
	report := newTable("Uploads of 30 MB at once, beside 100 running streams",
		"Uploads", "Sent by", "Served", "Refused", "Streams lost", "Envoy's peak, MiB", "The extproc's", "")
	for _, c := range []struct {
		uploads int
		way     string
	}{{40, "HTTP/1.1"}, {40, inChunks}, {40, byHTTP2}, {160, "HTTP/1.1"}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			uploads := c.uploads
			release, running := make(chan struct{}), new(atomic.Int64)
			answer := heldAnswer(release, running)
			g := startMeasured(t, answer.start(t))
			streams := holdStreams(t, g, answer, running, 100, 0)
			envoyPeak, extprocPeak := watchMemory(t, g.Envoy.PID()), watchMemory(t, g.Extprocs[0].PID())

			client := rig.NewClient(t, g.URL)
			switch c.way {
			case inChunks:
				client.HTTP.Transport = withoutLength{client.HTTP.Transport}
			case byHTTP2:
				client.Transport().Protocols = &http.Protocols{}
				client.Transport().Protocols.SetUnencryptedHTTP2(true)
			}
			running.Store(0)
			ask := answer.call("m", 30e6, paced, "authorization", "Bearer tenant-key")
			sending := closedLoop(client, uploads, 0, always(ask))
			sending.stopping.Store(true)
			rig.Eventually(t, "every upload is refused or being answered", func() bool {
				return int(running.Load())+len(sending.latest(uploads)) >= uploads
			})
			close(release)
			all, beside := sending.stop(), streams.stop()
			refused := all.where(func(r result) bool {
				return r.status == http.StatusServiceUnavailable && strings.Contains(r.message, "memory")
			})
			all.printLosses("Uploads not served")
			expectNoFallback(t, g)

			served := all.count(succeeded)
			met := served > 0 && served+len(refused) == uploads && beside.lost() == 0 && envoyPeak() <= envoyBound && extprocPeak() <= extprocBound
			report.add(uploads, c.way, served, len(refused), beside.lost(), envoyPeak()>>20, extprocPeak()>>20,
				target(t, met, "each upload is served or told why not, within the bounds, and no stream is lost"))
		})
	}
	report.print()
}

// withoutLength sends bodies in chunks.
type withoutLength struct{ http.RoundTripper }

func (w withoutLength) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.ContentLength, request.Body = -1, io.NopCloser(request.Body)
	return w.RoundTripper.RoundTrip(request)
}
