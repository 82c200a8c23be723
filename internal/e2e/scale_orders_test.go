//go:build scale && linux

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
)

// Each order is timed until the extproc has it and Envoy is free again.
func TestScaleOfOrders(t *testing.T) {
	rows := newScaleRows(t, "100 and 1,000 backends")
	for _, size := range []int{100, 1000} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			backend := rig.StartMock(t, mock.Options{Tokens: 2})
			c := largeConfig{backends: size}
			g := c.start(t, backend)
			g.Reconfigure(c.text(backend, "newest"))
			awaitModel(t, g, "newest")
			for _, order := range []struct{ name, arguments string }{
				{"weight", "b1 5"}, {"drain", "b2"}, {"disable", "b3"}, {"enable", "b3"},
				{"canary start", "m1-1 --strategy score"}, {"canary status", ""}, {"canary abort", "m1-1"},
			} {
				time.Sleep(time.Second) // The step before has left work behind.
				records := g.Metric("tradewind_records_total")
				e, _ := expenseOfCommand(t, strings.Fields(order.name+" "+order.arguments+" -c "+g.ConfigFile()), partsOf(g)...)
				rest := expenseOf(func() { g.Envoy.Get("/ready") }, partsOf(g)...)
				rows.add("`"+order.name+"`", expense{e.wall + rest.wall, e.cpu + rest.cpu, max(e.memory, rest.memory)})
				rig.Eventually(t, "the extproc has a new record", func() bool {
					return order.name == "canary status" || g.Metric("tradewind_records_total") > records
				})
			}
		})
	}
}
