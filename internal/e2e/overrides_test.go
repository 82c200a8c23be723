package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/routing"
	"tradewind/internal/status"
	"tradewind/internal/testbed"
)

// twoBackends serves m and n by weight from a and b.
func twoBackends(a, b *rig.Backend) string {
	return fmt.Sprintf(`
backends: {a: {url: %q}, b: {url: %q}}
models:
  m: {strategy: weighted, targets: [{backend: a}, {backend: b}]}
  n: {strategy: weighted, targets: [{backend: a}, {backend: b}]}
`, a.URL, b.URL)
}

// awaitServedBy waits until a run of requests is answered by just these backends, each at least once.
func awaitServedBy(t *testing.T, g *rig.Gateway, model string, backends ...string) {
	t.Helper()
	rig.Eventually(t, fmt.Sprintf("%s is served by %v", model, backends), func() bool {
		seen := map[string]bool{}
		for range 20 {
			reply := g.Chat(model)
			rig.Expect(t, reply, http.StatusOK)
			seen[reply.Backend()] = true
		}
		return slices.Equal(slices.Sorted(maps.Keys(seen)), backends)
	})
}

func fleetAt(t *testing.T, admin string) (fleet status.Status) {
	t.Helper()
	if err := json.Unmarshal([]byte(rig.Fetch("http://"+admin+"/v1/status")), &fleet); err != nil {
		t.Fatal(err)
	}
	return fleet
}

// targetIn is the zero Target until xds has looked at its first record.
func targetIn(fleet status.Status, model, backend string) status.Target {
	for _, target := range fleet.Targets {
		if target.Model == model && target.Backend == backend {
			return target
		}
	}
	return status.Target{}
}

// expectWords does not mind where lines are broken or how columns are padded.
func expectWords(t *testing.T, output string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), phrase) {
			t.Errorf("want %q in:\n%s", phrase, output)
		}
	}
}

func expectFailure(t *testing.T, command *rig.Process, phrases ...string) {
	t.Helper()
	if code := command.Wait(); code != 1 {
		t.Errorf("tradewind %v exited with %d", command.Args, code)
	}
	expectWords(t, command.Output.String(), phrases...)
}

func TestOverridesSteerTraffic(t *testing.T) {
	t.Parallel()
	withAndWithoutExtprocs(t, func(t *testing.T, start func(rig.Options) *rig.Gateway) {
		g := start(rig.Options{Config: twoBackends(rig.StartMock(t, mock.Options{}), rig.StartMock(t, mock.Options{}))})
		expectWords(t, g.CLI("disable", "a"), "a is disabled", "were not told, because the config names no redis")
		awaitServedBy(t, g, "m", "b")
		expectWords(t, g.CLI("enable", "a"), "a has no overrides")
		awaitServedBy(t, g, "m", "a", "b")

		g.CLI("weight", "b", "0")
		expectWords(t, g.CLI("weight", "b", "3", "--model", "n"), "b has weight 0 b has weight 3 for n")
		awaitServedBy(t, g, "m", "a")
		awaitServedBy(t, g, "n", "a", "b")
		expectWords(t, g.CLI("weight", "b", "--reset"), "b has no overrides")
		awaitServedBy(t, g, "m", "a", "b")

		g.CLI("disable", "b", "--for", "1h")
		awaitServedBy(t, g, "m", "a")
		g.CLI("disable", "b", "--for", "300ms")
		awaitServedBy(t, g, "m", "a", "b")

		expectFailure(t, g.StartCLI("drain", "a", "--rate", "6000%", "--wait"), "a is draining", "can't be followed: the config names no redis")
		awaitServedBy(t, g, "m", "b")
		expectListenersUntouched(t, g.Envoy)
	})
}

func TestOverridesOutlastEditsAndABrokenFile(t *testing.T) {
	t.Parallel()
	a, b := rig.StartMock(t, mock.Options{}), rig.StartMock(t, mock.Options{})
	config := strings.Replace(twoBackends(a, b), "a: {url", "a: {api_key: {env: PROVIDER_KEY}, url", 1) + "admin: {token: {file: token}}"
	g := rig.Start(t, rig.Options{Config: config, Env: []string{"PROVIDER_KEY=k"}, Files: map[string]string{"token": "letmein"}})
	good, err := os.ReadFile(g.ConfigFile())
	if err != nil {
		t.Fatal(err)
	}
	g.WriteFile("tradewind.yaml", string(good)+"tenants: {oops\n")
	g.XDS.AwaitOutput("the edit was not applied")
	g.CLI("disable", "a")
	awaitServedBy(t, g, "m", "b")
	expectWords(t, g.CLI("status"), "NOT APPLIED", "a is disabled", "can't see the extprocs' reports")

	g.Reconfigure(strings.Replace(config, "  n:", "  newer:", 1))
	awaitServedBy(t, g, "newer", "b")

	expectFailure(t, g.StartCLI("enable", "a", "--admin", g.Admin), "token is missing or wrong")
	if code := rig.Command(t, []string{"TRADEWIND_ADMIN_TOKEN=letmein"}, "enable", "a", "--admin", "http://"+g.Admin).Wait(); code != 0 {
		t.Errorf("exit code %d", code)
	}
	awaitServedBy(t, g, "newer", "a", "b")
}

func TestBadOrdersChangeNothing(t *testing.T) {
	t.Parallel()
	g := rig.StartWithoutEnvoy(t, rig.Options{Config: fmt.Sprintf(`
backends: {aurora: {url: %[1]q}, borealis: {url: %[1]q}}
models:
  shared: {strategy: weighted, targets: [{backend: aurora}, {backend: borealis}]}
  lonely: {strategy: weighted, targets: [{backend: aurora}]}`, rig.StartMock(t, mock.Options{}).URL)})
	for command, want := range map[string]string{
		"disable arora":                    `did you mean "aurora"?`,
		"enable zenith":                    "has aurora, borealis",
		"disable aurora --for soon":        "not a length of time",
		"drain aurora":                     "no other target for lonely; to take aurora out even so, use disable",
		"drain borealis --rate 0.5":        "not a percentage",
		"weight aurora 0":                  "no other target for lonely",
		"weight aurora 10001":              "from 0 to 10000",
		"weight aurora 2 --model share":    `did you mean "shared"?`,
		"weight borealis 2 --model lonely": "has no target on borealis",
	} {
		expectFailure(t, g.StartCLI(strings.Fields(command)...), want)
	}

	api, order := rig.NewClient(t, "http://"+g.Admin), `{"backend": "aurora"}`
	post := func(body string, headers ...string) rig.Reply {
		return api.Do(http.MethodPost, "/v1/disable", body, append(headers, "Content-Type", "application/json")...)
	}
	rig.Expect(t, post(order, "Origin", "https://site.example"), http.StatusForbidden)
	rig.Expect(t, post(order, "Sec-Fetch-Site", "cross-site"), http.StatusForbidden)
	rig.Expect(t, post(order, "Host", "site.example"), http.StatusForbidden)
	rig.Expect(t, post(`{"backend": "aurora", "fro": "1m"}`), http.StatusBadRequest)
	rig.Expect(t, post(strings.Repeat(" ", 65<<10)+order), http.StatusRequestEntityTooLarge)
	rig.Expect(t, api.Do(http.MethodPost, "/v1/disable", order, "Content-Type", "text/plain"), http.StatusUnsupportedMediaType)
	rig.Expect(t, api.Do(http.MethodGet, "/v1/disable", ""), http.StatusMethodNotAllowed)

	g.WriteFile("tradewind-state", "a file where the folder should be")
	expectFailure(t, g.StartCLI("disable", "aurora"), "nothing was changed, because state_dir can't be written")
	if left := fleetAt(t, g.Admin).Overrides; len(left) > 0 {
		t.Errorf("these are in force: %v", left)
	}
	if err := os.Remove(filepath.Join(g.Folder, "tradewind-state")); err != nil {
		t.Fatal(err)
	}
	expectWords(t, g.CLI("disable", "aurora"), "warning: no target that is in service and not draining is left for lonely")
	expectFailure(t, g.StartCLI("drain", "borealis"), "no other target for shared")
}

func TestStatusShowsTheFleet(t *testing.T) {
	t.Parallel()
	a, b := startPausing(t), rig.StartMock(t, mock.Options{})
	broke := rig.StartMock(t, mock.Options{})
	broke.SetFault(mock.Fault{Kind: mock.FaultQuota})
	redis := testbed.StartRedis(t)
	g := rig.Start(t, rig.Options{Redis: redis, Config: fmt.Sprintf(`
backends: {a: {url: %q}, b: {url: %q}, a-provider-with-a-long-name: {url: %[3]q}, spare: {url: %[3]q}}
models:
  m: {targets: [{backend: a, max_concurrency: 64}]}
  n: {strategy: ordered, targets: [{backend: a-provider-with-a-long-name}, {backend: b}, {backend: spare}]}`, a.URL, b.URL, broke.URL)})
	g.CLI("disable", "spare", "--for", "1h")
	rig.Expect(t, g.Stream("n"), http.StatusOK, "b")
	finish := a.openStream(t, g.Client)
	rig.Eventually(t, "xds has seen it all", func() bool {
		fleet := fleetAt(t, g.Admin)
		served := targetIn(fleet, "n", "b")
		return targetIn(fleet, "m", "a").InFlight == 1 && served.Samples == 1 && served.FirstToken > 0 && served.Probe != nil && served.Queue != nil &&
			targetIn(fleet, "n", "a-provider-with-a-long-name").Condition == routing.Paused
	})

	shown := g.CLI("status")
	t.Log("\n" + shown)
	expectWords(t, shown, "a healthy - 1/64", "paused for another", "spare: disabled for another 59m",
		"Overrides spare is disabled until", ": reporting", "accepted the config", "Redis reachable", "the file on disk is in force")
	for line := range strings.SplitSeq(shown, "\n") {
		if len(line) > 80 {
			t.Errorf("this line is too wide: %s", line)
		}
	}
	finish()

	redis.Stop()
	rig.Eventually(t, "xds misses Redis", func() bool { return !fleetAt(t, g.Admin).Redis.Reachable })
	expectWords(t, g.CLI("enable", "spare"), "could not be told yet")
	var fleet status.Status
	if err := json.Unmarshal([]byte(g.CLI("status", "--json")), &fleet); err != nil || fleet.Blind == "" || len(fleet.Overrides) > 0 {
		t.Errorf("got %+v, %v", fleet, err)
	}
}

func TestRunKeepsOverridesWithoutRedis(t *testing.T) {
	t.Parallel()
	admin := testbed.FreeAddr(t)
	run := startRun(t, testbed.FreeAddr(t), admin, rig.StartMock(t, mock.Options{}))
	run.AwaitOutput(runIsServing)
	rig.Eventually(t, "xds hears from the extproc", func() bool { return fleetAt(t, admin).Blind == "" })
	disable := rig.Command(t, nil, "disable", "a", "--admin", admin)
	if disable.Wait() != 0 || strings.Contains(disable.Output.String(), "told") {
		t.Errorf("disable printed %s", &disable.Output)
	}
	if code := run.Stop(); code != 0 {
		t.Errorf("exit code %d", code)
	}
	run.Start()
	rig.Eventually(t, "it serves again", func() bool { return strings.Count(run.Output.String(), runIsServing) == 2 })
	reply := run.Chat("m")
	rig.Expect(t, reply, http.StatusServiceUnavailable)
	expectWords(t, reply.Body, "disabled by the operator")
}
