//go:build scale

package e2e

import (
	"fmt"
	"net/http"
	"os"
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

// TestScaleOfOperations prints the CPU time that xds and an extproc spend on each call, less what they spend anyway.
// One model has every backend, and every tenant has a budget.
func TestScaleOfOperations(t *testing.T) {
	backend := rig.StartMock(t, mock.Options{Observe: func(*http.Request, []byte) {}})
	for _, size := range []int{100, 1000} {
		t.Run(fmt.Sprintf("%d backends, %d tenants", size, 10*size), func(t *testing.T) {
			var backends, targets, tenants, keys []string
			for i := range size {
				backends = append(backends, fmt.Sprintf("b%d: {url: %q}", i, backend.URL))
				targets = append(targets, fmt.Sprintf("{backend: b%d, price: {input: %d, output: 1}}", i, 1+i%7))
			}
			for i := range 10 * size {
				tenants = append(tenants, fmt.Sprintf("t%d: {api_keys: [{env: KEY_t%[1]d}], budget: {usd: 100, per: month}}", i))
				keys = append(keys, fmt.Sprint("t", i))
			}
			g := rig.Start(t, rig.Options{Redis: testbed.StartRedis(t), Env: keysOf(keys...), Config: fmt.Sprintf(
				"backends: {%s}\nmodels: {m: {strategy: score, targets: [%s]}}\ntenants: {%s}",
				strings.Join(backends, ", "), strings.Join(targets, ", "), strings.Join(tenants, ", "))})
			inParallel(8, size/2, func(client, turn int) { g.Stream("m", as(keys[client*size+turn], "x-request-id", keys[turn])...) })
			awaitLinks(t, g.Admin, 1)

			parts := []*rig.Process{g.XDS, g.Extprocs[0].Process}
			before := cpuOf(t, parts...)
			time.Sleep(4 * time.Second)
			idle := float64(cpuOf(t, parts...)-before) / float64(4*time.Second)
			t.Logf("%-40s %5.1f%% of a core", "at rest", 100*idle)
			for _, path := range []string{"/v1/status", "/v1/explain?model=m&tenant=t1", "/v1/events", "/v1/why?id=t1", "/v1/budgets", "/metrics", "extproc/metrics"} {
				url := "http://" + g.Admin + path
				if path == "extproc/metrics" {
					url = "http://" + g.Extprocs[0].Admin + "/metrics"
				}
				began, before, calls, bytes := time.Now(), cpuOf(t, parts...), 0, 0
				for ; time.Since(began) < 3*time.Second; calls++ {
					if bytes = len(rig.Fetch(url)); bytes == 0 {
						t.Fatalf("%s did not answer", url)
					}
				}
				spent := cpuOf(t, parts...) - before - time.Duration(idle*float64(time.Since(began)))
				t.Logf("%-40s %8.1f ms %9d bytes", path, spent.Seconds()*1000/float64(calls), bytes)
			}
			for _, args := range [][]string{{"status"}, {"explain", "m", "--tenant", "t1"}} {
				began := time.Now()
				g.CLI(args...)
				t.Logf("%-40s %8d ms of wall time", "tradewind "+args[0], time.Since(began).Milliseconds())
			}
		})
	}
}
