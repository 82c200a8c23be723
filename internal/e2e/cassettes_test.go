//go:build cassettes

package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/sjson"

	"tradewind/internal/config"
	"tradewind/internal/mock"
	"tradewind/internal/rig"
)

// The small size is a prime, so that the cuts fall at ever different places in the events.
var replayPieceSizes = map[string]int{"whole": 1 << 30, "pieces": 7}

// replay is one way of playing a cassette.
type replay struct {
	cassette
	pieceSize int
}

// replayConfig gives each replay a model, and a backend with the default of the provider that was recorded.
func replayConfig(t *testing.T, replays map[string]replay, player, spare *rig.Backend) string {
	t.Helper()
	var backends, models strings.Builder
	for i, model := range slices.Sorted(maps.Keys(replays)) {
		provider, err := config.Parse("provider.yaml", fmt.Appendf(nil,
			"backends: {p: {url: 'https://%s/v1'}}\nmodels: {m: {targets: [{backend: p}]}}", replays[model].host))
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(&backends, "player%d: {url: %q, stream_usage: %t}, ", i, player.URL, provider.Backends["p"].StreamUsage)
		// A second target makes the gateway wait for the first token. It would also have the model that a 404 denies.
		second := ", {backend: spare}"
		if replays[model].status == http.StatusNotFound {
			second = ""
		}
		fmt.Fprintf(&models, "%q: {strategy: ordered, targets: [{backend: player%d, price: %s}%s]}, ", model, i, cassettePrice, second)
	}
	return fmt.Sprintf("backends: {%sspare: {url: %q}}\nmodels: {%s}", &backends, spare.URL, &models)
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
		if slices.Contains([]int{http.StatusOK, http.StatusBadRequest, http.StatusNotFound, http.StatusUnprocessableEntity}, c.status) {
			for form, size := range replayPieceSizes {
				replays[c.name+"/"+form] = replay{c, size}
			}
		}
	}
	if len(replays) == 0 {
		t.Fatal("no cassette holds a success or a caller's error")
	}
	player := rig.StartScripted(t, func(w http.ResponseWriter, r rig.Request) {
		replays[r.Header.Get("Replay")].play(w)
	})
	g := rig.Start(t, rig.Options{Config: replayConfig(t, replays, player, rig.StartMock(t, mock.Options{}))})

	for _, model := range slices.Sorted(maps.Keys(replays)) {
		t.Run(model, func(t *testing.T) {
			c := replays[model]
			reply := g.Do(http.MethodPost, c.path, c.withField(t, "model", model).request, "Content-Type", "application/json", "Replay", model)
			rig.Expect(t, reply, c.status)
			if reply.Attempts() != 1 || reply.Header.Get("Content-Type") != c.header.Get("Content-Type") {
				t.Errorf("headers: %v", reply.Header)
			}
			if diff := cmp.Diff(c.body, reply.Body); diff != "" {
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
			expectCassetteCost(t, g, label, c.cassette)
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
