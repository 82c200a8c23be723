package cli

import (
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"

	"tradewind/internal/routing"
)

// pairConfig names secrets and certificates that do not exist.
const pairConfig = `
redis: {env: TRADEWIND_TEST_UNSET}
egress: {ca_file: absent.pem}
gateway: {tls: {cert_file: absent.pem, key_file: absent.key}}
regions: {eu: {scope: EUROPE}}
backends:
  cheap: {url: "http://cheap/v1", api_key: {env: TRADEWIND_TEST_UNSET}}
  dear: {url: "https://dear/v1", region: eu, api_key: {file: absent.key}}
tenants:
  eu: {api_keys: [{env: TRADEWIND_TEST_UNSET}], scope: EUROPE, any_gateway: true}
models:
  "*": {targets: [{backend: dear}]}
  m:
    slo: {first_token: 2s}
    targets:
      - {backend: cheap, price: {input: 1, output: 2}}
      - {backend: dear, price: {input: 10, output: 20}}
`

func writeFile(t *testing.T, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func simulate(t *testing.T, args ...string) string {
	t.Helper()
	out, err := outputOfCommand(newSimulateCommand(), args...)
	if err != nil {
		t.Fatalf("simulate %v: %v", args, err)
	}
	return out
}

func expectField(t *testing.T, report, path string, want, within float64) {
	t.Helper()
	if got := gjson.Get(report, path); !got.Exists() || math.Abs(got.Float()-want) > within {
		t.Errorf("%s is %v, want %v ± %v", path, got, want, within)
	}
}

func TestSimulateNeedsOnlyAConfigAndFits80Columns(t *testing.T) {
	enterFolderWithConfig(t, strings.ReplaceAll(pairConfig, "cheap", strings.Repeat("cheap-", 9)+"x"))
	out := simulate(t, "--length", "1m", "--fault", "brown-out")
	for _, strategy := range routing.Strategies {
		if !strings.Contains(out, "\n"+string(strategy)+" ") {
			t.Errorf("no row for %s", strategy)
		}
	}
	for _, want := range []string{"Model m.", "400ms, 800ms", "Default speeds", "by 1 − ∏(1 − Aⱼ)"} {
		if !strings.Contains(out, want) {
			t.Errorf("no %q in:\n%s", want, out)
		}
	}
	for line := range strings.SplitSeq(out, "\n") {
		if utf8.RuneCountInString(line) > 80 {
			t.Errorf("too wide: %s", line)
		}
	}
	if simulate(t, "--length", "1m", "--fault", "brown-out") != out || simulate(t, "--length", "1m", "--fault", "brown-out", "--seed", "2") == out {
		t.Error("the seed alone must decide the result")
	}
}

func TestSimulateRecognisesEachFormOfTrace(t *testing.T) {
	enterFolderWithConfig(t, pairConfig)
	writeFile(t, "sound.yaml", "backends: {cheap: {availability: 100%}}")
	const csv = "TIMESTAMP,ContextTokens,GeneratedTokens\n2023-11-16 18:15:46,1000,100\n2023-11-16 18:15:56,3000,300\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(csv)
	logLine := func(second int, model, outcome string, tokens int) string {
		return fmt.Sprintf(`{"version":1,"time":"2027-01-02T10:00:%02dZ","model":%q,"outcome":%q,"input_tokens":%d,"output_tokens":%d}`+"\n",
			second, model, outcome, tokens, tokens/10)
	}
	for _, text := range []string{
		csv, wide,
		"# Mooncake\n" + `{"timestamp":0,"input_length":1000.0,"output_length":100}` + "\n" + `{"timestamp":10000,"input_length":3000,"output_length":300}`,
		logLine(10, "m", "success", 3000) + logLine(0, "m", "success", 1000) + logLine(9, "m", "broken", 0) + logLine(30, "*", "success", 50),
	} {
		writeFile(t, "trace", text)
		out := simulate(t, "trace", "--json", "--strategy", "ordered", "--backends", "sound.yaml", "--warm-up", "0s", "--load", "2")
		expectField(t, out, "requests", 2, 0)
		expectField(t, out, "length_seconds", 5, 0)
		expectField(t, out, "strategies.0.cost_per_1000", 1000*(2000*1+200*2)/1e6, 1e-9)
	}
}

func TestSimulateFollowsFaultsProfilesAndTenants(t *testing.T) {
	enterFolderWithConfig(t, pairConfig)
	writeFile(t, "slow.yaml", "backends: {cheap: {first_token: 1s, first_token_p95: 1500ms, prefill_rate: 1000000000, availability: 1}}")
	writeFile(t, "flaky.yaml", "backends: {cheap: {availability: 99%}, dear: {availability: 0.9}}")
	run := func(args ...string) string {
		return simulate(t, append(args, "--json", "--strategy", "ordered", "--warm-up", "0s")...)
	}
	const dearShare = "strategies.0.targets.1.share"

	expectField(t, run("--backends", "slow.yaml"), "strategies.0.first_token_p95_seconds", 1.5, 0.05)
	expectField(t, run("--backends", "flaky.yaml"), "combined_availability", 1-0.01*0.1, 1e-12)
	expectField(t, run("--backends", "flaky.yaml"), "strategies.0.success", 1-0.01*0.1, 0.002)
	expectField(t, run("--tenant", "eu"), dearShare, 1, 0)
	expectField(t, run("--tenant", "eu"), "combined_availability", 0.995, 1e-12)

	calm := run()
	expectField(t, calm, dearShare, 0, 0.02)
	for _, kind := range []string{"outage", "hang"} {
		out := run("--fault", kind+":at=5m,for=1h")
		expectField(t, out, dearShare, 0.5, 0.03)
		expectField(t, out, "combined_availability", 1-0.5*0.005, 0.0002)
	}
	requests, cost := gjson.Get(calm, "requests").Float(), gjson.Get(calm, "strategies.0.cost_per_1000").Float()
	expectField(t, run("--fault", "surge:factor=4"), "strategies.0.requests", 2*requests, 0.05*requests)
	expectField(t, run("--fault", "price-change"), "strategies.0.cost_per_1000", 4*cost, 0.4*cost)
	expectField(t, run("--fault", "price-change:at=0s,for=1h,input=0,output=0"), "strategies.0.cost_per_1000", 0, 0.1*cost)
}

func TestSimulateEscapesNamesInItsHTML(t *testing.T) {
	enterFolderWithConfig(t, strings.Replace(pairConfig, "  m:", `  "</title><script>x":`, 1))
	simulate(t, "--length", "1m", "--fault", "hang", "--html", "report.html")
	content, err := os.ReadFile("report.html")
	page := string(content)
	if err != nil || strings.Contains(page, "<script") || !strings.Contains(page, "&lt;script&gt;x") {
		t.Errorf("the model's name is not escaped (%v)", err)
	}
	if plots := strings.Count(page, `class="plot"`); plots != 1+len(routing.Strategies) {
		t.Errorf("got %d plots", plots)
	}
	for _, unwanted := range []string{"NaN", "Inf", "ZgotmplZ", "://"} {
		if strings.Contains(page, unwanted) {
			t.Errorf("the page holds %s", unwanted)
		}
	}
}

func TestSimulateNamesTheCauseOfBadInput(t *testing.T) {
	enterFolderWithConfig(t, pairConfig)
	const profiled = "--backends file"
	for _, c := range []struct{ args, file, want string }{
		{"absent.csv", "", "cannot read the trace: open absent.csv"},
		{"file", "", "file is empty"},
		{"file", "\x1f\x8b\x08\x00", "file is not text"},
		{"file", "{\"timestamp\":0,\"input_length\":1,\"output_length\":1}\n{}", "file (read as Mooncake JSONL): line 2: it needs"},
		{"file", "TIMESTAMP,ContextTokens,GeneratedTokens\n1970-01-01 00:00:00,1,1\n2023-11-16 18:15:46,1,1", "look for a stray timestamp"},
		{"file", `{"version":2}`, "line 1: it has version 2"},
		{"file", `{"version":1,"time":"noon"}`, `line 1: the time "noon"`},
		{"file", `{"version":1,"time":"2027-01-02T10:00:00Z","model":"other","outcome":"success"}`, "choose with --model among other"},
		{"file --rps 3", "", "--rps shapes a synthetic trace"},
		{"--rps 1e9", "", "more than 20000000 requests"},
		{"--load NaN", "", "--load must be"},
		{"--replicas 0", "", "--replicas must be"},
		{"--warm-up 1h", "", "--warm-up must be"},
		{"--tenant us", "", `no tenant "us"; it has eu`},
		{"--strategy best", "", `"best" is not one of`},
		{"--fault fire", "", "--fault fire: write one of"},
		{"--fault surge:backend=cheap", "", "one of the settings at, for, factor"},
		{"--fault hang:backend=x", "", "use one of cheap, dear"},
		{"--fault hang:at=5", "", "at must be a duration"},
		{"--fault brown-out:factor=0.5", "", "factor must be a number from 1 to 100"},
		{"--fault price-change:backend=dear", "", "no backend is dearer"},
		{"--length 5s --html absent/report.html", "", "--html: open absent/report.html"},
		{profiled, "backends: {chaep: {}}", `file:1:12: backends.chaep: the config has no such backend; did you mean "cheap"?`},
		{profiled, "backends: {cheap: {slot: 1}}", "file:1:20: backends.cheap: unknown field \"slot\"; did you mean slots?"},
		{profiled, "backends: {cheap: {availability: 99.5}}", "file:1:34: backends.cheap.availability: expected a share"},
		{profiled, "backends: {cheap: {slots: 1, first_token: 1s}}", "file:1:43: backends.cheap.first_token: with slots"},
		{profiled, "backends: {cheap: {first_token_p95: 1ms}}", "must be at least first_token"},
	} {
		writeFile(t, "file", c.file)
		if _, err := outputOfCommand(newSimulateCommand(), strings.Fields(c.args)...); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s on %q: got %v, want %q", c.args, c.file, err, c.want)
		}
	}
}

func TestSimulateRunsTheExample(t *testing.T) {
	t.Chdir("../../examples/simulate")
	if out := simulate(t, "--backends", "backends.yaml", "--length", "1m"); strings.Contains(out, "Default speeds") {
		t.Errorf("the example leaves a backend undescribed:\n%s", out)
	}
}
