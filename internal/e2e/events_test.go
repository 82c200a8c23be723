package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"

	"tradewind/internal/events"
	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

func TestEventsFollowWhatHappens(t *testing.T) {
	t.Parallel()
	a, b, redis := rig.StartMock(t, mock.Options{}), rig.StartMock(t, mock.Options{}), testbed.StartRedis(t)
	a.SetFault(mock.Fault{Kind: mock.FaultQuota})
	config := func(price int) string {
		return fmt.Sprintf(`
backends: {a: {url: %q}, b: {url: %q}}
models:
  m:
    strategy: ordered
    budget: {usd: 0.000001, per: month}
    targets: [{backend: a, price: {input: 1, output: 1}}, {backend: b, price: {input: %d, output: 5}}]`, a.URL, b.URL, price)
	}
	g := rig.Start(t, rig.Options{Redis: redis, Config: config(1)})
	following := g.StartCLI("events", "--follow")
	await := func(phrases ...string) {
		t.Helper()
		for _, phrase := range phrases {
			rig.Eventually(t, "events says "+phrase, func() bool {
				return strings.Contains(strings.Join(strings.Fields(following.Output.String()), " "), phrase)
			})
		}
	}
	await("has joined", "has connected")
	rig.Expect(t, g.Chat("m"), http.StatusOK, "b")
	await("! target a is paused for m: no money")
	g.CLI("disable", "a")
	g.CLI("canary", "start", "m", "--strategy", "argmin")
	g.Reconfigure(config(2))
	await("override a is disabled", "the canary of m tries argmin on 5%", "an edit of the config is in force", "b costs $2 in and $5 out",
		"! budget model m has spent its budget of $0.000001 a month, and is refused until")
	g.CLI("enable", "a")
	g.CLI("canary", "abort")
	g.WriteConfig(config(2) + "\nflet: x")
	await("the disable of a has ended", "the canary of m is aborted", "! config an edit of the config was not applied")
	g.WriteConfig(config(2))
	redis.Stop()
	await("can be used again", "! redis Redis can't be used")
	redis.Start()
	await("Redis is back")
	if strings.Contains(following.Output.String(), "has gone") {
		t.Error("the extproc was lost with Redis")
	}
	g.Extprocs[0].Kill()
	g.Envoy.Stop()
	await("has gone", "has disconnected")

	var sequence uint64
	for line := range strings.Lines(g.CLI("events", "--json", "--since", "1h")) {
		var e events.Event
		if sequence++; json.Unmarshal([]byte(line), &e) != nil || e.Sequence != sequence {
			t.Errorf("want event %d, got %s", sequence, line)
		}
	}
	if sequence < 10 {
		t.Errorf("got only %d events", sequence)
	}
	expectFailure(t, g.StartCLI("events", "--since", "lately"), "write a length such as")

	g.XDS.Stop()
	await("Still trying")
	g.XDS.Start()
	await("Another xds answers now")
	if code := following.Stop(); code != 0 {
		t.Errorf("it exited with %d", code)
	}
	t.Log("\n" + following.Output.String())
}

func TestStatusWatchesPlannedAndActualShares(t *testing.T) {
	t.Parallel()
	backend := rig.StartMock(t, mock.Options{})
	g := rig.Start(t, rig.Options{Redis: testbed.StartRedis(t), Config: fmt.Sprintf(`
backends: {a: {url: %q}, b: {url: %[1]q}}
models:
  m: {strategy: weighted, targets: [{backend: a, weight: 3, price: {input: 1, output: 2}}, {backend: b, price: {input: 0, output: 0}}]}
  other: {targets: [{backend: b}]}`, backend.URL)})
	awaitReports(t, g.Admin)
	watching := g.StartCLI("status", "m", "--watch")
	rig.Eventually(t, "the traffic shows, in the shares of the weights", func() bool {
		for range 20 {
			rig.Expect(t, g.Chat("m"), http.StatusOK)
		}
		a := targetIn(fleetAt(t, g.Admin), "m", "a")
		return a.Rate > 0 && math.Abs(a.TrafficShare-0.75) < 0.1 && *a.PlannedShare == 0.75 && a.Price.Output == 2
	})
	watching.AwaitOutput("requests/s")
	rig.Eventually(t, "it is shown again", func() bool { return strings.Count(watching.Output.String(), "Envoys") > 1 })
	if code := watching.Stop(); code != 0 || strings.Contains(watching.Output.String(), "other") {
		t.Errorf("it exited with %d, or showed the other model", code)
	}
	expectScreen(t, watching.Output.String(), "m (weighted", "SHARE PLAN LOAD", "% 75% 0", "accepted the config (")
	expectFailure(t, g.StartCLI("status", "nonesuch"), `no model "nonesuch"`)
}
