//go:build components

package e2e

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"tradewind/internal/llm"
	"tradewind/internal/rig"
)

const monitoringFolder = "../../examples/monitoring/"

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "promtool", args...)
	command.Stdin = strings.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, output)
	}
}

func monitoringFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(monitoringFolder + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

var (
	metricNamed   = regexp.MustCompile(`\b(?:tradewind_\w+|gen_ai_(?:server|client)_\w+)`)
	labelMatched  = regexp.MustCompile(`(\w+)(?:=~|!=|=)"([^"]*)"`)
	labelsGrouped = regexp.MustCompile(`\b(?:by|on) \(([^)]*)\)|\{\{ ?(?:\$labels\.)?(\w+) ?\}\}`)
)

// expectExported wants each metric in text among samples, each label on one of those metrics, and each value of a
// label that is not the config's to be one that the gateway gives.
func expectExported(t *testing.T, samples map[string]string, text string) {
	t.Helper()
	// Prometheus adds instance.
	labels := map[string]bool{"instance": true}
	for _, metric := range metricNamed.FindAllString(text, -1) {
		found := false
		for series := range samples {
			if name, rest, _ := strings.Cut(series, "{"); name == metric {
				found = true
				for _, label := range labelMatched.FindAllStringSubmatch(rest, -1) {
					labels[label[1]] = true
				}
			}
		}
		if !found {
			t.Errorf("%s is not exported, in:\n%s", metric, text)
		}
	}
	var named []string
	codes := []string{llm.CodeBackendFailed, llm.CodeNoBackend, llm.CodeTimeout, llm.CodeRateLimited, llm.CodeUnknownModel}
	for _, match := range labelMatched.FindAllStringSubmatch(text, -1) {
		named = append(named, match[1])
		for value := range strings.SplitSeq(match[2], "|") {
			exported := func(series string) bool { return strings.Contains(series, match[1]+`="`+value+`"`) }
			if match[1] == "code" && !slices.Contains(codes, value) ||
				slices.Contains([]string{"outcome", "phase", "le"}, match[1]) && !slices.ContainsFunc(slices.Collect(maps.Keys(samples)), exported) {
				t.Errorf("%s is never %q, in:\n%s", match[1], value, text)
			}
		}
	}
	for _, match := range labelsGrouped.FindAllStringSubmatch(text, -1) {
		named = append(named, strings.Split(match[1]+match[2], ", ")...)
	}
	for _, label := range named {
		if !labels[label] {
			t.Errorf("no metric has the label %s, in:\n%s", label, text)
		}
	}
}

func TestComponentMonitoringFitsWhatIsExported(t *testing.T) {
	t.Parallel()
	g := startWithEverything(t)
	rig.Eventually(t, "the deployment is placed", func() bool { return rig.Metric(g.Admin, "tradewind_replicas", `phase="ready"`) == 1 })
	samples := map[string]string{}
	for _, admin := range []string{g.Admin, g.Extprocs[0].Admin} {
		promtool(t, rig.Fetch("http://"+admin+"/metrics"), "check", "metrics")
		maps.Copy(samples, samplesAt(admin))
	}

	cases := monitoringFile(t, "alerts_test.yaml")
	for _, rule := range strings.Split(monitoringFile(t, "alerts.yaml"), "- alert: ")[1:] {
		expectExported(t, samples, rule)
		if name, _, _ := strings.Cut(rule, "\n"); !strings.Contains(cases, `alertname="`+name+`"`) {
			t.Errorf("no test makes %s fire", name)
		}
	}
	for line := range strings.Lines(cases) {
		if strings.Contains(line, "{series:") {
			expectExported(t, samples, line)
		}
	}
	promtool(t, "", "test", "rules", monitoringFolder+"alerts_test.yaml")

	// Each panel's query must find something in the real samples, grown at a steady rate from nothing.
	type object = map[string]any
	var series, queries []object
	for name, value := range samples {
		series = append(series, object{"series": name, "values": "0+" + strings.ReplaceAll(value, "e+", "e") + "x10"})
	}
	variables, dashboard := strings.NewReplacer("$__rate_interval", "5m", "$model", ".*"), monitoringFile(t, "grafana.json")
	for _, target := range gjson.Get(dashboard, "panels.#.targets|@flatten").Array() {
		expectExported(t, samples, target.Get("expr").Str+" "+target.Get("legendFormat").Str)
		queries = append(queries, object{
			"expr": "group(" + variables.Replace(target.Get("expr").Str) + ")", "eval_time": "10m", "exp_samples": []object{{"labels": "{}", "value": 1}},
		})
	}
	expectExported(t, samples, gjson.Get(dashboard, "templating.list.1.query").Str)
	tests, err := json.Marshal(object{"tests": []object{{"interval": "1m", "input_series": series, "promql_expr_test": queries}}})
	if err != nil || len(queries) < 20 {
		t.Fatalf("got %d queries, %v", len(queries), err)
	}
	file := filepath.Join(t.TempDir(), "panels.json")
	rig.WriteFile(t, file, string(tests))
	promtool(t, "", "test", "rules", file)
}
