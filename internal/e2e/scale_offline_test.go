//go:build scale && linux

package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"tradewind/internal/rig"
)

const simulatedConfig = `
backends: {a: {url: "http://127.0.0.1:1/v1"}, b: {url: "http://127.0.0.1:2/v1"}, c: {url: "http://127.0.0.1:3/v1"}}
models:
  m:
    slo: {first_token: 5s}
    targets:
      - {backend: a, price: {input: 1, output: 2}}
      - {backend: b, price: {input: 2, output: 4}}
      - {backend: c, price: {input: 3, output: 6}}
`

// writeTrace writes an Azure CSV of fifty requests a second.
func writeTrace(t *testing.T, path string, lines int) {
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	out, random, at := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 2)), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	fmt.Fprintln(out, "TIMESTAMP,ContextTokens,GeneratedTokens")
	for range lines {
		at = at.Add(time.Duration(random.ExpFloat64() * float64(20*time.Millisecond)))
		fmt.Fprintf(out, "%s,%d,%d\n", at.Format("2006-01-02 15:04:05.000000"), 1+random.IntN(2000), 1+random.IntN(400))
	}
	if err := errors.Join(out.Flush(), file.Close()); err != nil {
		t.Fatal(err)
	}
}

func TestScaleOfSimulations(t *testing.T) {
	rows, folder := newScaleRows(t, "1 and 10 million trace lines"), t.TempDir()
	config, trace := filepath.Join(folder, "tradewind.yaml"), filepath.Join(folder, "trace.csv")
	rig.WriteFile(t, config, simulatedConfig)
	for _, lines := range []int{1e6, 1e7} {
		t.Run(fmt.Sprint(lines), func(t *testing.T) {
			writeTrace(t, trace, lines)
			for _, command := range []string{"simulate --strategy adaptive,score", "tune --seeds 1"} {
				e, output := expenseOfCommand(t, append(strings.Fields(command), trace, "-c", config, "--warm-up", "0s", "--json"))
				if rows.add("`"+command+"`", e); gjson.Get(output, "requests").Int() != int64(lines) {
					t.Errorf("%s did not count every request: %.300s", command, output)
				}
			}
		})
	}
}

// The catalogue has a provider for each backend, which is found by its host, and a hundred models from each.
func TestScaleOfPriceImports(t *testing.T) {
	rows, folder := newScaleRows(t, "100 and 1,000 providers"), t.TempDir()
	config, catalogue := filepath.Join(folder, "tradewind.yaml"), filepath.Join(folder, "api.json")
	var offers []string
	for i := range 100 {
		offers = append(offers, fmt.Sprintf(`"model-%d": {"name": "Model %[1]d", "cost": {"input": 0.15, "output": 0.6}, "limit": {"context": 131072}}`, i))
	}
	for _, size := range []int{100, 1000} {
		var backends, models, providers []string
		for i := range size {
			backends = append(backends, fmt.Sprintf(`b%d: {url: "https://p%[1]d.example/v1"}`, i))
			models = append(models, fmt.Sprintf("m%d: {targets: [{backend: b%[1]d, model: model-%d}]}", i, i%100))
			providers = append(providers, fmt.Sprintf(`"p%d": {"api": "https://p%[1]d.example/v1", "models": {%s}}`, i, strings.Join(offers, ",")))
		}
		rig.WriteFile(t, config, fmt.Sprintf("backends:\n  %s\nmodels:\n  %s", strings.Join(backends, "\n  "), strings.Join(models, "\n  ")))
		rig.WriteFile(t, catalogue, "{"+strings.Join(providers, ",")+"}")
		e, list := expenseOfCommand(t, []string{"import-prices", catalogue, "-c", config})
		if rows.add("`import-prices`", e); strings.Count(list, "input: 0.15") != size {
			t.Errorf("want %d prices, got %.300s", size, list)
		}
	}
}
