//go:build scale && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// configOfSize has as many backends, models and pools as size, and ten times the tenants. The deployments ask for
// half of the GPUs, and each may use any pool.
func configOfSize(t *testing.T, size, deployments int) (path string) {
	var text strings.Builder
	section := func(name string, entries int, entry func(i int) string) {
		fmt.Fprintf(&text, "%s:\n", name)
		for i := range entries {
			fmt.Fprintf(&text, "  %c%d: {%s}\n", name[0], i, entry(i))
		}
	}
	section("backends", size, func(i int) string {
		return fmt.Sprintf("url: 'https://b%d.example/v1', region: r%d, api_key: {env: KEY_%[1]d}", i, i%10)
	})
	section("pools", size, func(i int) string {
		return fmt.Sprintf("region: r%d, accelerator: H100, gpus: 32, price_per_gpu_hour: 2.%03d", i%10, i*37%1000)
	})
	section("deployments", deployments, func(i int) string {
		gpus := 1 << (i % 4)
		return fmt.Sprintf("replicas: %d, accelerators: {H100: %d}, demand: {r%d: 1}", 16*size/deployments/gpus, gpus, i%10)
	})
	section("models", size, func(i int) string {
		return fmt.Sprintf("targets: [{backend: b%d, price: {input: 1, output: 2}}, {deployment: d%d, price: {input: 0, output: 0}}]", i, i%deployments)
	})
	section("tenants", 10*size, func(i int) string {
		t.Setenv(fmt.Sprint("KEY_", i), fmt.Sprint("key-", i))
		return fmt.Sprintf("api_keys: [{env: KEY_%d}], models: [m%d, 'm%[2]d*'], budget: {usd: 5, per: day}", i, i%size)
	})
	path = filepath.Join(t.TempDir(), "tradewind.yaml")
	if err := os.WriteFile(path, []byte(text.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestScaleOfCheckAndPlan(t *testing.T) {
	rows := newScaleRows(t, "100 and 1,000 backends and pools; ten times the tenants")
	for _, size := range []int{100, 1000} {
		measure := func(operation, command, path string) {
			e, _ := expenseOfCommand(t, []string{command, "-c", path})
			rows.add(operation, e)
		}
		few, many := configOfSize(t, size, 20), configOfSize(t, size, size)
		measure("`check`, which loads the config", "check", many)
		measure("`plan` of 20 deployments", "plan", few)
		measure("`plan` of as many deployments as pools", "plan", many)
	}
}
