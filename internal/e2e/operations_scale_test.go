//go:build scale && linux

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

// cpuOf adds up the time that Linux has run the processes' threads, which other load does not change.
func cpuOf(t *testing.T, processes ...*rig.Process) (total time.Duration) {
	for _, p := range processes {
		folder := fmt.Sprintf("/proc/%d/task/", p.PID())
		threads, err := os.ReadDir(folder)
		if err != nil {
			t.Fatal(err)
		}
		for _, thread := range threads {
			stat, _ := os.ReadFile(folder + thread.Name() + "/schedstat")
			ran, _, _ := strings.Cut(string(stat), " ")
			nanoseconds, _ := strconv.ParseInt(ran, 10, 64) // The thread may have ended.
			total += time.Duration(nanoseconds)
		}
	}
	return total
}

// leastCPUOf is what the processes spend on the cheapest of several fetches, which has least of their other work in it.
func leastCPUOf(t *testing.T, url string, processes ...*rig.Process) (least time.Duration, bytes int) {
	var spent []time.Duration
	for range 5 {
		rig.Eventually(t, url+" answers", func() bool {
			before := cpuOf(t, processes...)
			if bytes = len(rig.Fetch(url)); bytes > 0 {
				spent = append(spent, cpuOf(t, processes...)-before)
			}
			return bytes > 0
		})
	}
	return slices.Min(spent), bytes
}

// TestScaleOfOperations prints the CPU time of each call in the servers, and of each command in itself.
// One model has every backend, and every tenant has a budget.
func TestScaleOfOperations(t *testing.T) {
	backend := rig.StartMock(t, mock.Options{Observe: func(*http.Request, []byte) {}})
	for _, size := range []int{100, 1000} {
		t.Run(fmt.Sprintf("%d backends, %d tenants", size, 10*size), func(t *testing.T) {
			var backends, targets, tenants, keys []string
			for i := range size {
				backends = append(backends, fmt.Sprintf("b%d: {url: %q, probe: {health: false}}", i, backend.URL))
				targets = append(targets, fmt.Sprintf("{backend: b%d, price: {input: %d, output: 1}}", i, 1+i%7))
			}
			for i := range 10 * size {
				tenants = append(tenants, fmt.Sprintf("t%d: {api_keys: [{env: KEY_t%[1]d}], budget: {usd: 100, per: month}}", i))
				keys = append(keys, fmt.Sprint("t", i))
			}
			g := rig.Start(t, rig.Options{Redis: testbed.StartRedis(t), Env: keysOf(keys...), Config: fmt.Sprintf(
				"backends: {%s}\nmodels: {m: {strategy: score, targets: [%s]}}\ntenants: {%s}",
				strings.Join(backends, ", "), strings.Join(targets, ", "), strings.Join(tenants, ", "))})
			inParallel(8, size/20, func(client, turn int) { g.Stream("m", as(keys[client*size+turn], "x-request-id", keys[turn])...) })
			awaitLinks(t, g.Admin, 1)

			xds, extproc := "http://"+g.Admin, g.Extprocs[0]
			for _, call := range []struct {
				name, url string
				servers   []*rig.Process
			}{
				{"GET /v1/status", xds + "/v1/status", []*rig.Process{g.XDS}},
				{"GET /v1/explain", xds + "/v1/explain?model=m&tenant=t1", []*rig.Process{g.XDS, extproc.Process}},
				{"GET /v1/events", xds + "/v1/events", []*rig.Process{g.XDS}},
				{"GET /v1/why", xds + "/v1/why?id=t1", []*rig.Process{g.XDS, extproc.Process}},
				{"GET /v1/budgets", xds + "/v1/budgets", []*rig.Process{g.XDS}},
				{"xds's /metrics", xds + "/metrics", []*rig.Process{g.XDS}},
				{"an extproc's /metrics", "http://" + extproc.Admin + "/metrics", []*rig.Process{extproc.Process}},
			} {
				spent, bytes := leastCPUOf(t, call.url, call.servers...)
				t.Logf("%-24s %8.1f ms %9d bytes", call.name, spent.Seconds()*1000, bytes)
			}
			for _, line := range []string{"status", "explain m --tenant t1", "events", "why t1"} {
				rig.Eventually(t, line+" succeeds", func() bool {
					code, spent, _ := g.StartCLI(strings.Fields(line)...).Usage()
					if code == 0 {
						t.Logf("%-24s %8.1f ms", "tradewind "+strings.Fields(line)[0], spent.Seconds()*1000)
					}
					return code == 0
				})
			}
		})
	}
}
