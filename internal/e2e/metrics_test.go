package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

// startWithEverything has used each feature that shows in the metrics or the admin API. Its tenant is acme.
func startWithEverything(t *testing.T) *rig.Gateway {
	t.Helper()
	broke, sound := rig.StartMock(t, mock.Options{}), rig.StartMock(t, mock.Options{Tokens: 5})
	broke.SetFault(mock.Fault{Kind: mock.FaultQuota})
	g := rig.Start(t, rig.Options{Redis: testbed.StartRedis(t), Env: keysOf("acme"), Config: fmt.Sprintf(`
gateway: {region: paris}
regions: {paris: {scope: EUROPE}}
backends: {broke: {url: %q}, sound: {url: %q}, spare: {url: %[2]q}}
models:
  m: {strategy: ordered, targets: [{backend: broke, price: {input: 1, output: 2}}, {backend: sound, price: {input: 3, output: 4}}]}
  lost: {targets: [{backend: broke, price: {input: 1, output: 2}}]}
  own: {targets: [{deployment: oss, price: {input: 0, output: 0}}]}
  "any-*": {targets: [{backend: sound, price: {input: 3, output: 4}}, {backend: spare, price: {input: 3, output: 4}}]}
tenants: {acme: {api_keys: [{env: KEY_acme}], budget: {usd: 100, per: month}}}
pools: {rack: {region: paris, accelerator: H100, gpus: 16, price_per_gpu_hour: 2, driver: {endpoints: {oss: [%q]}}}}
deployments: {oss: {replicas: 3, accelerators: {H100: 8}}}`, broke.URL, sound.URL, sound.Address)})
	rig.Expect(t, g.Stream("m", as("acme", "x-request-id", "retried")...), http.StatusOK, "sound")
	rig.Expect(t, g.Chat("lost", as("acme")...), http.StatusBadGateway)
	rig.Eventually(t, "the stream is counted", func() bool { return g.Metric("gen_ai_server_time_per_output_token_seconds_count") == 1 })
	return g
}

// samplesAt maps each series at an admin address to its value.
func samplesAt(admin string) map[string]string {
	samples := map[string]string{}
	for line := range strings.Lines(rig.Fetch("http://" + admin + "/metrics")) {
		if at := strings.LastIndexByte(line, ' '); strings.HasPrefix(line, "tradewind_") || strings.HasPrefix(line, "gen_ai_") {
			samples[line[:at]] = strings.TrimSpace(line[at:])
		}
	}
	return samples
}

func TestMetricsHaveGenAINamesAndOnlyTheConfigsLabels(t *testing.T) {
	t.Parallel()
	backend := rig.StartMock(t, mock.Options{Tokens: 5})
	config := func(model string) string {
		return fmt.Sprintf("backends: {a: {url: %q}}\nmodels: {m: {targets: [{backend: a}]}, %q: {targets: [{backend: a}]}}", backend.URL, model)
	}
	g := rig.Start(t, rig.Options{Config: config("any-*")})
	sent := 0
	send := func(times int) []string {
		for range times {
			sent++
			rig.Expect(t, g.Stream(fmt.Sprint("any-", sent), "x-tradewind-session", fmt.Sprint(sent)), http.StatusOK)
			rig.Expect(t, g.Chat(fmt.Sprint("unknown-", sent)), http.StatusNotFound)
		}
		rig.Eventually(t, "the streams are counted", func() bool {
			return g.Metric("gen_ai_client_inference_usage_output_tokens_total", `model="any-*"`) == float64(5*sent)
		})
		return slices.Sorted(maps.Keys(samplesAt(g.Extprocs[0].Admin)))
	}
	rig.Expect(t, g.Do(http.MethodPost, "/v1/embeddings", `{"model":"m","input":"Hi"}`), http.StatusOK)
	if first, later := send(1), send(10); !slices.Equal(first, later) {
		t.Errorf("clients have added series: %d became %d", len(first), len(later))
	}
	labels := []string{`gen_ai_operation_name="chat"`, `gen_ai_provider_name="a"`, `gen_ai_request_model="any-*"`}
	for _, name := range []string{"request_duration", "time_to_first_token", "time_per_output_token"} {
		if got := g.Metric("gen_ai_server_"+name+"_seconds_count", labels...); got != float64(sent) {
			t.Errorf("%s counts %v of %d streams", name, got, sent)
		}
	}

	g.Reconfigure(config("other"))
	rig.Eventually(t, "the removed model's series are gone", func() bool { return g.Metric("tradewind_attempts_total") == 1 })
	if got := g.Metric("gen_ai_server_request_duration_seconds_count", `gen_ai_operation_name="embeddings"`, `error_type=""`); got != 1 {
		t.Errorf("the reload left %v embeddings counted", got)
	}
}

func TestFaultsAndFailoverAddNoSeries(t *testing.T) {
	t.Parallel()
	a, b := rig.StartMock(t, mock.Options{}), rig.StartMock(t, mock.Options{})
	g := rig.Start(t, rig.Options{Config: inOrder("", a, b)})
	seriesAfter := func(attempts int) []string {
		rig.Eventually(t, "the attempts are counted", func() bool { return g.Metric("tradewind_attempts_total") >= float64(attempts) })
		// Spend has series for each tenant on each target, which are too many to make ahead.
		return slices.DeleteFunc(slices.Sorted(maps.Keys(samplesAt(g.Extprocs[0].Admin))), func(series string) bool {
			return strings.HasPrefix(series, "tradewind_cost_usd_total")
		})
	}
	rig.Expect(t, g.Chat("m"), http.StatusOK, "a")
	before := seriesAfter(1)

	a.SetFault(mock.Fault{Kind: mock.FaultQuota})
	rig.Expect(t, g.Stream("m"), http.StatusOK, "b")
	b.SetFault(mock.Fault{Kind: mock.FaultStatus, Status: http.StatusInternalServerError})
	rig.Expect(t, g.Chat("m"), http.StatusBadGateway)
	rig.Expect(t, g.Chat("nonesuch"), http.StatusNotFound)
	if diff := cmp.Diff(before, seriesAfter(4)); diff != "" {
		t.Errorf("the series have changed:\n%s", diff)
	}
}
