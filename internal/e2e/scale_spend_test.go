//go:build scale && linux

package e2e

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tradewind/internal/config"
	"tradewind/internal/llm"
	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/routing"
	"tradewind/internal/spend"
	"tradewind/internal/store"
	"tradewind/internal/testbed"
)

const hoursInAMonth = 30 * 24

// saveMonth has every tenant spend a cent in every hour up to now. The last checkpoint's expense is returned.
func saveMonth(t *testing.T, folder string, tenants int) (checkpoint expense) {
	now, shared := time.Now().Add(-hoursInAMonth*time.Hour), store.NewMemory()
	clock := func() time.Time { return now }
	keeper, err := spend.OpenKeeper(t.Context(), spend.KeeperOptions{
		Name: "keeper", Fleet: func() string { return "f" }, Folder: folder, Store: shared, Clock: clock, Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	meter := spend.NewMeter("meter", shared, clock)
	var bills []spend.Bill
	for i := range tenants {
		line := spend.Line{Tenant: fmt.Sprint("tenant-", i), Model: fmt.Sprint("model-", i%20), Backend: fmt.Sprint("backend-", i%50)}
		bills = append(bills, spend.Bill{Line: line, Price: routing.Price{Request: 0.01}})
	}
	for range hoursInAMonth {
		now = now.Add(time.Hour)
		meter.Load(&routing.Record{Fleet: "f", Statement: routing.Statement{Closed: now}})
		for i := range bills {
			meter.Charge(&bills[i], &spend.Ending{Status: 200, Usage: llm.Usage{Input: 100_000, Cached: 50_000, Output: 20_000}})
		}
		if err := meter.Trade(t.Context()); err != nil {
			t.Fatal(err)
		}
		checkpoint = expenseOf(func() { keeper.Close(t.Context()) }, os.Getpid())
	}
	return checkpoint
}

// Every tenant has a monthly budget, and has spent in every hour.
func TestScaleOfSpend(t *testing.T) {
	rows := newScaleRows(t, "A month of 1,000 and 10,000 tenants")
	for _, tenants := range []int{1000, 10000} {
		t.Run(fmt.Sprint(tenants), func(t *testing.T) {
			text, names := fmt.Sprintf("backends: {a: {url: %q}}\nmodels: {m: {targets: [{backend: a, price: {input: 0, output: 0}}]}}\ntenants:\n",
				rig.StartMock(t, mock.Options{}).URL), []string{}
			var budgets strings.Builder
			for i := range tenants {
				names = append(names, fmt.Sprint("t", i))
				fmt.Fprintf(&budgets, "  tenant-%d: {api_keys: [{env: KEY_t%[1]d}], budget: {usd: 100, per: month}}\n", i)
			}
			server := testbed.StartRedis(t)
			g := rig.StartWithoutEnvoy(t, rig.Options{Redis: server, Env: keysOf(names...), Config: text + budgets.String()})
			g.XDS.Stop()
			cfg, err := config.LoadOffline(g.ConfigFile())
			if err != nil {
				t.Fatal(err)
			}
			rows.add("Checkpoint of spend", saveMonth(t, filepath.Join(cfg.StateDir, "spend-"+cfg.Fleet), tenants))

			start := time.Now()
			g.XDS.Start()
			testbed.EventuallyWithin(t, 10*time.Minute, "xds has started", func() bool { return strings.Count(g.XDS.Output.String(), "xds is serving") == 2 })
			cpu, memory := footprint(g.XDS.PID())
			rows.add("`xds` starts and restores spend", expense{time.Since(start), cpu, memory})

			redis := server.Client()
			rows.add("Spend goes back into an empty Redis", expenseOf(func() {
				testbed.EventuallyWithin(t, 10*time.Minute, "every day is archived", func() bool {
					return redis.HLen(t.Context(), "tradewind:v1:{"+cfg.Fleet+"}:board:spend:days").Val() >= 30
				})
			}, g.XDS.PID()))
			rows.add("Five seconds at rest", expenseOf(func() { time.Sleep(5 * time.Second) }, g.XDS.PID(), g.Extprocs[0].PID()))

			for _, flags := range []string{
				"--since 24h", "--since 31d", "--since 31d --by tenant", "--since 31d --by model,backend", "--since 31d --by hour",
				"--since 31d --by day,tenant", "--since 31d --by day,tenant --csv",
			} {
				e, output := expenseOfCommand(t, strings.Fields("cost "+flags+" -c "+g.ConfigFile()), g.XDS.PID())
				rows.add("`cost "+flags+"`", e)
				total := fmt.Sprintf(" %.4f ", 0.01*hoursInAMonth*float64(tenants))
				if strings.Contains(flags, "31d") && !strings.Contains(flags, "csv") && !strings.Contains(output, total) {
					t.Errorf("cost %s: want a total of%s, got %s", flags, total, output[max(len(output)-300, 0):])
				}
			}
		})
	}
}
