package cli

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const placedConfigText = `
regions: {us-virginia: {scope: US}, us-iowa: {scope: US}, eu-frankfurt: {scope: EUROPE}}
pools:
  virginia-h100: {region: us-virginia, accelerator: H100, gpus: 32, price_per_gpu_hour: 2.5}
  iowa-h100: {region: us-iowa, accelerator: H100, gpus: 32, price_per_gpu_hour: 2.2}
  frankfurt-h100: {region: eu-frankfurt, accelerator: H100, gpus: 64, price_per_gpu_hour: 3.1}
deployments:
  oss: {scope: US, replicas: 8, accelerators: {H100: 8}, api_key: {env: TRADEWIND_TEST_UNSET}}
models: {m: {targets: [{deployment: oss}]}}
`

func assertPlanPrints(t *testing.T, want, wantErr string, args ...string) {
	t.Helper()
	out, err := outputOfCommand(newPlanCommand(), args...)
	if diff := cmp.Diff(strings.TrimPrefix(want, "\n"), out); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
	if (err == nil) != (wantErr == "") || err != nil && !strings.Contains(err.Error(), wantErr) {
		t.Errorf("error = %v, want %q", err, wantErr)
	}
}

func TestPlanSplitsOverRegionsWithNoKeyAndWritesNothing(t *testing.T) {
	enterFolderWithConfig(t, placedConfigText)
	assertPlanPrints(t, `
POOL           REGION       DEPLOYMENT  NOW  PLAN     GPUS  $/HOUR
iowa-h100      us-iowa      oss           0     4  32 H100   70.40
virginia-h100  us-virginia  oss           0     4  32 H100   80.00

Cost:    $150.40 an hour, $109,792 a month (now $0.00 an hour)
Change:  start 8 replicas
`, "")
	if files, _ := os.ReadDir("."); len(files) != 1 {
		t.Errorf("the folder now holds %v", files)
	}
}

func TestPlanInOneRegionIsExhausted(t *testing.T) {
	enterFolderWithConfig(t, strings.Replace(placedConfigText, "scope: US, replicas", "regions: us-virginia, scope: US, replicas", 1))
	assertPlanPrints(t, `
POOL           REGION       DEPLOYMENT  NOW  PLAN     GPUS  $/HOUR
virginia-h100  us-virginia  oss           0     4  32 H100   80.00

Cost:    $80.00 an hour, $58,400 a month (now $0.00 an hour)
Change:  start 4 replicas

RESOURCE_EXHAUSTED: oss gets 4 of its 8 replicas
  Limit:  it is limited to us-virginia, where there is no more room
  To fit: add us-iowa to its regions
`, "RESOURCE_EXHAUSTED: no place for 4 replicas")
}

func TestPlanWithoutARegion(t *testing.T) {
	enterFolderWithConfig(t, strings.Replace(placedConfigText, "scope: US, replicas", "replicas", 1))
	assertPlanPrints(t, `
Without us-iowa:

POOL            REGION        DEPLOYMENT  BEFORE  AFTER     GPUS  $/HOUR
frankfurt-h100  eu-frankfurt  oss              0      4  32 H100   99.20
iowa-h100       us-iowa       oss              4      0        -    0.00
virginia-h100   us-virginia   oss              4      4  32 H100   80.00

Cost:    $179.20 an hour, $130,816 a month (before $150.40 an hour)
Change:  start 4 replicas, stop 4
`, "", "--without", "us-iowa")
	assertPlanPrints(t, "", `unknown region "us-iwoa"; did you mean us-iowa?`, "--without", "us-iwoa")
}

func TestPlanStartsFromWhatRuns(t *testing.T) {
	enterFolderWithConfig(t, "state_dir: ."+strings.Replace(placedConfigText, "replicas: 8", "replicas: 4", 1))
	save := func(text string) {
		if err := os.WriteFile("plan.json", []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	// Iowa is cheaper, but not by enough to move the replicas in Virginia.
	save(`{"format": 1, "data": {"oss": {"version": 1, "value": {"shards": {
		"virginia-h100": {"deployment": "oss", "pool": "virginia-h100", "replicas": [{"phase": "ready"}, {"phase": "ready"}, {"phase": "ready"}]},
		"retired": {"deployment": "oss", "pool": "retired", "replicas": [{"phase": "ready"}]}}}}}}`)
	assertPlanPrints(t, `
POOL           REGION       DEPLOYMENT  NOW  PLAN     GPUS  $/HOUR
iowa-h100      us-iowa      oss           0     1   8 H100   17.60
retired        -            oss           1     0        -    0.00
virginia-h100  us-virginia  oss           3     3  24 H100   60.00

Cost:    $77.60 an hour, $56,648 a month (now $60.00 an hour)
Change:  start 1 replica, stop 1
`, "")
	save("{")
	assertPlanPrints(t, "", "plan.json is damaged")
}

func TestPlanFitsEightyColumnsWhateverTheNames(t *testing.T) {
	long := strings.NewReplacer("-h100", "-h100-reserved-through-december", "oss", "llama-3.3-70b-instruct-fp8", "us-", "united-states-",
		"replicas: 8", "replicas: 80, max_price_per_hour: 100")
	enterFolderWithConfig(t, long.Replace(placedConfigText))
	out, _ := outputOfCommand(newPlanCommand())
	if !strings.Contains(out, "To fit: ") {
		t.Fatalf("no fix in\n%s", out)
	}
	for line := range strings.Lines(out) {
		if len(line) > terminalWidth+len("\n") {
			t.Errorf("too wide: %s", line)
		}
	}
}

func TestPlanAsJSON(t *testing.T) {
	enterFolderWithConfig(t, placedConfigText)
	out, err := outputOfCommand(newPlanCommand(), "--json", "--without", "us-iowa")
	if err == nil {
		t.Error("a shortfall gave no error")
	}
	var got, want any
	for text, into := range map[string]*any{out: &got, `{
		"without": ["us-iowa"], "hourly_price": 80, "hourly_price_before": 150.4, "start": 0, "stop": 4,
		"placements": [
			{"pool": "iowa-h100", "region": "us-iowa", "accelerator": "H100", "tier": "on-demand", "deployment": "oss",
				"replicas": 0, "replicas_before": 4, "gpus": 0, "hourly_price": 0},
			{"pool": "virginia-h100", "region": "us-virginia", "accelerator": "H100", "tier": "on-demand", "deployment": "oss",
				"replicas": 4, "replicas_before": 4, "gpus": 32, "hourly_price": 80}],
		"shortfalls": [{"code": "RESOURCE_EXHAUSTED", "deployment": "oss", "wanted": 8, "placed": 4, "limit": "capacity",
			"reason": "the pools that it may use are full", "fix": "raise pools.virginia-h100.gpus to 64",
			"changes": [{"limit": "capacity", "subject": "virginia-h100", "value": 64}]}]}`: &want} {
		if err := json.Unmarshal([]byte(text), into); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestPlanNeedsDeployments(t *testing.T) {
	enterFolderWithConfig(t, validConfigText)
	assertPlanPrints(t, "", "has no deployments")
}

func TestCheckCountsPoolsAndDeployments(t *testing.T) {
	enterFolderWithConfig(t, placedConfigText)
	t.Setenv("TRADEWIND_TEST_UNSET", "key")
	if out, err := outputOfCommand(newCheckCommand()); err != nil || !strings.Contains(out, "0 backends, 3 pools, 1 deployment, 1 model") {
		t.Errorf("got %q, %v", out, err)
	}
}
