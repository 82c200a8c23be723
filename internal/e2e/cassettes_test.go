//go:build cassettes

package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
)

// The small size is a prime, so that the cuts fall at ever different places in the events.
var replayPieceSizes = map[string]int{"whole": 1 << 30, "pieces": 7}

// replay is one way of playing a cassette, and what the client should get.
type replay struct {
	cassette
	pieceSize int
	want      string
}

var usageOnlyEvent = regexp.MustCompile(`(?m)^data: .*"choices": ?\[\].*"usage": ?\{.*\n\n`)

func replaysOf(t *testing.T, c cassette) map[string]replay {
	t.Helper()
	const includeUsage = "stream_options.include_usage"
	replays := map[string]replay{}
	// Some providers send a usage event that the client never asked for. The gateway asks for one itself and can't
	// tell the two apart, so that event alone is withheld unless the client asks too.
	want := c.body
	if !gjson.Get(c.request, includeUsage).Bool() {
		want = usageOnlyEvent.ReplaceAllString(c.body, "")
	}
	for form, size := range replayPieceSizes {
		replays[c.name+"/"+form] = replay{c, size, want}
		if want != c.body {
			replays[c.name+"/"+form+"/usage-asked"] = replay{c.withField(t, includeUsage, true), size, c.body}
		}
	}
	return replays
}

func (c cassette) withField(t *testing.T, path string, value any) cassette {
	t.Helper()
	var err error
	if c.request, err = sjson.Set(c.request, path, value); err != nil {
		t.Fatal(err)
	}
	return c
}

func TestCassettesPassThroughIntact(t *testing.T) {
	t.Parallel()
	replays := map[string]replay{}
	for _, c := range readCassettes(t) {
		// Other errors are the backend's, and are tried elsewhere.
		if c.status == http.StatusOK || c.status == http.StatusBadRequest || c.status == http.StatusUnprocessableEntity {
			maps.Copy(replays, replaysOf(t, c))
		}
	}
	if len(replays) == 0 {
		t.Fatal("no cassette holds a success or a caller's error")
	}
	player := rig.StartScripted(t, func(w http.ResponseWriter, r rig.Request) {
		replays[r.Header.Get("Replay")].play(w)
	})
	models := slices.Sorted(maps.Keys(replays))
	g := rig.Start(t, rig.Options{Config: modelPerCase(models, "", player, rig.StartMock(t, mock.Options{}))})

	for _, model := range models {
		t.Run(model, func(t *testing.T) {
			c := replays[model]
			reply := g.Do(http.MethodPost, c.path, c.withField(t, "model", model).request, "Content-Type", "application/json", "Replay", model)
			rig.Expect(t, reply, c.status, "a")
			if reply.Attempts() != 1 || reply.Header.Get("Content-Type") != c.header.Get("Content-Type") {
				t.Errorf("headers: %v", reply.Header)
			}
			if diff := cmp.Diff(c.want, reply.Body); diff != "" {
				t.Errorf("the body changed (-want +got):\n%s", diff)
			}

			label := fmt.Sprintf("model=%q", model)
			awaitAttempts(t, g, 1, label)
			if succeeded := g.Metric("tradewind_attempts_total", label, `outcome="success"`) == 1; succeeded != (c.status == http.StatusOK) {
				t.Errorf("status %d, and counted as a success: %t", c.status, succeeded)
			}
			input, output := statedUsage(c.body)
			if c.hasUsage != (input > 0) {
				t.Fatalf("read %d input tokens from the recording, against what the manifest says", input)
			}
			expectMetered(t, g, model, input, output)
		})
	}
}

func (c replay) play(w http.ResponseWriter) {
	maps.Copy(w.Header(), c.header)
	w.WriteHeader(c.status)
	for piece := range slices.Chunk([]byte(c.body), c.pieceSize) {
		_, _ = w.Write(piece)
		_ = http.NewResponseController(w).Flush()
		time.Sleep(200 * time.Microsecond) // Envoy would otherwise read many pieces at once.
	}
}
