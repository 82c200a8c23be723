package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"tradewind/internal/canary"
	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

// twoPolicies has models that go to their first target until a canary of cheapestFirst sends them to the cheapest.
func twoPolicies(dear, cheap, other *rig.Backend) string {
	return fmt.Sprintf(`
backends: {dear: {url: %q}, cheap: {url: %q}, other: {url: %q}}
models:
  m:
    strategy: ordered
    slo: {first_token: 1m}
    targets: [{backend: dear, price: {input: 10, output: 10}}, {backend: cheap, price: {input: 1, output: 1}}]
  tight:
    strategy: ordered
    slo: {first_token: 200ms}
    targets: [{backend: dear, price: {input: 10, output: 10}}, {backend: other, price: {input: 1, output: 1}}]
`, dear.URL, cheap.URL, other.URL)
}

func cheapestFirst(model string, flags ...string) []string {
	return append([]string{"canary", "start", model, "--strategy", "argmin", "--tuning", "latency=0,min_availability=0", "--min-requests", "30"}, flags...)
}

// keepSending has a few clients call send until the test ends.
func keepSending(t *testing.T, clients int, send func()) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for range clients {
		running.Go(func() {
			for ; t.Context().Err() == nil; time.Sleep(50 * time.Millisecond) {
				send()
			}
		})
	}
}

func canaryOf(t *testing.T, g *rig.Gateway) canary.Status {
	t.Helper()
	var report canary.Report
	if err := json.Unmarshal([]byte(rig.Fetch("http://"+g.Admin+"/v1/canary")), &report); err != nil || len(report.Canaries) != 1 {
		t.Fatalf("got %+v, %v", report, err)
	}
	return report.Canaries[0]
}

func awaitReports(t *testing.T, admin string) {
	t.Helper()
	rig.Eventually(t, "xds sees the extprocs", func() bool {
		status := rig.Fetch("http://" + admin + "/v1/status")
		return status != "" && !strings.Contains(status, `"blind"`)
	})
}

func startWithTwoExtprocs(t *testing.T, config string) (*rig.Gateway, *testbed.Redis) {
	t.Helper()
	redis := testbed.StartRedis(t)
	g := rig.Start(t, rig.Options{Config: config, Extprocs: 2, Redis: redis})
	awaitReports(t, g.Admin)
	return g, redis
}

func expectOutput(t *testing.T, output string, parts ...string) {
	t.Helper()
	t.Log("\n" + output)
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), part) {
			t.Errorf("the output lacks %q", part)
		}
	}
	for line := range strings.SplitSeq(output, "\n") {
		if len(line) > 80 {
			t.Errorf("over 80 columns: %s", line)
		}
	}
}

func TestCanaryOfABetterPolicyCompletes(t *testing.T) {
	t.Parallel()
	dear, cheap := rig.StartMock(t, mock.Options{}), rig.StartMock(t, mock.Options{})
	config := twoPolicies(dear, cheap, cheap)
	g, redis := startWithTwoExtprocs(t, config)
	keepSending(t, 3, func() { _, _ = g.Chat("m"), g.Stream("m") })

	output := g.CLI(cheapestFirst("m", "--steps", "25,50", "--step-time", "1s", "--wait")...)
	lines := "strategy: argmin\n    tuning: {latency: 0, min_availability: 0}"
	expectOutput(t, output, "on 25% of the traffic", "on 50% of the traffic", "m: completed", strings.Join(strings.Fields(lines), " "))
	if f := canaryOf(t, g).Figures; f.New.CostPer1000 <= 0 || f.New.CostPer1000 > f.Old.CostPer1000/5 || f.New.FirstTokenP95 == 0 || f.New.PlainReplyP95 == 0 {
		t.Errorf("a tenth of the price was counted as %+v", f)
	}

	g.XDS.Kill()
	redis.Do("FLUSHALL")
	records := g.Metric("tradewind_records_total")
	g.XDS.Start()
	rig.Eventually(t, "the extprocs follow xds again", func() bool { return g.Metric("tradewind_records_total") >= records+2 })
	for range 20 {
		rig.Expect(t, g.Chat("m"), http.StatusOK, "cheap")
	}
	expectOutput(t, g.CLI("canary", "status"), "m: completed", "To make it permanent")

	g.Reconfigure(strings.Replace(config, "strategy: ordered", lines, 1))
	rig.Eventually(t, "the config has taken over", func() bool { return canaryOf(t, g).Reason == "its policy is now the config's" })
}

func TestCanaryOfAWorsePolicyRollsBack(t *testing.T) {
	t.Parallel()
	dear, slow := rig.StartMock(t, mock.Options{}), rig.StartMock(t, mock.Options{FirstToken: 800 * time.Millisecond})
	g, _ := startWithTwoExtprocs(t, twoPolicies(dear, dear, slow))
	keepSending(t, 24, func() { g.Stream("tight") })

	command := g.StartCLI(cheapestFirst("tight", "--steps", "25", "--wait")...)
	if code := command.Wait(); code != 1 {
		t.Errorf("it exited with %d", code)
	}
	expectOutput(t, command.Output.String(), "tight: rolled back", "P95 for first token", "misses the SLO of 200ms")
	rig.Eventually(t, "the slow backend has no more requests", func() bool { return slow.Stats().Running == 0 })
	for range 20 {
		rig.Expect(t, g.Chat("tight"), http.StatusOK, "dear")
	}
}

func TestCanaryWithoutRedis(t *testing.T) {
	t.Parallel()
	dear, cheap := rig.StartMock(t, mock.Options{}), rig.StartMock(t, mock.Options{})
	config := twoPolicies(dear, cheap, cheap)
	apart := rig.StartWithoutEnvoy(t, rig.Options{Config: config}).StartCLI(cheapestFirst("m", "--wait")...)
	if code := apart.Wait(); code != 1 || !strings.Contains(apart.Output.String(), "names no redis") {
		t.Errorf("with xds apart from its extprocs, it exited with %d: %s", code, apart.Output.String())
	}

	listen, admin, file := testbed.FreeAddr(t), testbed.FreeAddr(t), filepath.Join(t.TempDir(), "tradewind.yaml")
	rig.WriteFile(t, file, fmt.Sprintf("gateway: {listen: %q}\nadmin: {listen: %q}\n%s", listen, admin, config))
	run := rig.Command(t, nil, "run", "-c", file, "--concurrency", "1")
	run.AwaitOutput(runIsServing)
	awaitReports(t, admin)
	client := rig.NewClient(t, "http://"+listen)
	keepSending(t, 4, func() { client.Stream("m") })
	command := rig.Command(t, nil, cheapestFirst("m", "--steps", "50", "--step-time", "1s", "--wait", "-c", file)...)
	if code := command.Wait(); code != 0 {
		t.Errorf("under run, it exited with %d: %s", code, command.Output.String())
	}
}
