//go:build chaos

package bench

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/routing"
)

const (
	survivorSlots, largestSlots = 20, 60
	// An answer holds its slot for half a second, so two survivors can serve 80 requests a second.
	survivorsCapacity = 2 * survivorSlots * 2
	overloadRate      = survivorsCapacity * 3 / 2
)

var halfSecond = mock.Options{FirstToken: 200 * time.Millisecond, TokenInterval: 30 * time.Millisecond, Tokens: 11}

func TestOverload(t *testing.T) {
	report := newTable(fmt.Sprintf("The largest backend dies with demand at %d requests a second, a third of it high priority. "+
		"The survivors can serve %d. The targets: 90%% of that delivered with the first token within twice the SLO, "+
		"95%% of high priority served, and under 1.2 attempts for each request that was not refused with 429.", overloadRate, survivorsCapacity),
		"Capacity", "Delivered", "High priority served", "Normal served", "Refused with 429", "Failed otherwise", "Attempts", "First token P99", "")
	defer report.print()
	t.Run("Declared", func(t *testing.T) { overload(t, report, "declared by max_concurrency", true, 0) })
	t.Run("Queueing", func(t *testing.T) { overload(t, report, "undeclared; backends queue", false, 0) })
	// One place is the shortest queue that the mock can have.
	t.Run("Rejecting", func(t *testing.T) { overload(t, report, "undeclared; backends return 503", false, 1) })
}

func overload(t *testing.T, report *table, name string, declared bool, queue int) {
	slots := []int{largestSlots, survivorSlots, survivorSlots}
	var options []mock.Options
	for _, count := range slots {
		backend := halfSecond
		backend.Slots, backend.Queue = count, queue
		options = append(options, backend)
	}
	backends := startFleet(t, options...)
	settings := layout{sections: "tenants: {high: {api_keys: [{env: HIGH_KEY}], priority: high}, normal: {api_keys: [{env: NORMAL_KEY}]}}"}
	if declared {
		settings.target = func(index int) string { return fmt.Sprint("max_concurrency: ", slots[index]) }
	}
	g := startGateway(t, rig.Options{Env: []string{"HIGH_KEY=high", "NORMAL_KEY=normal"}, Config: backends.config(settings)})

	untagged := halfStreamed(halfSecond)
	requests := openLoop(g.Client, overloadRate, func(n int) call {
		c := untagged(n)
		c.group = [...]string{"high", "normal", "normal"}[n%3]
		c.headers = []string{"x-api-key", c.group}
		return c
	})
	time.Sleep(2 * warmUp)
	attemptsBefore, died := upstreamAttempts(g), time.Now()
	backends[0].Stop()
	length := max(scaled(25*time.Second), 10*time.Second)
	all := requests.stopAfter(length)
	attempts, after := upstreamAttempts(g)-attemptsBefore, all.sentBetween(died, time.Now())

	timely := func(r result) bool { return r.verdict == succeeded && r.firstToken <= 2*routing.DefaultSLO.FirstToken }
	served := func(rs results) float64 { return ratio(len(rs.where(timely)), len(rs)) }
	// Only what ended within the overload counts, or a backlog worked off afterwards would pass for capacity.
	delivered := float64(len(all.where(func(r result) bool {
		return timely(r) && r.backend != "a" && r.ended().After(died) && r.ended().Before(died.Add(length))
	}))) / (survivorsCapacity * length.Seconds())
	admitted := after.where(func(r result) bool { return r.status != http.StatusTooManyRequests })
	high, normal, perAdmitted := served(after.inGroup("high")), served(after.inGroup("normal")), ratio(attempts, len(admitted))

	admitted.printLosses("Capacity " + name + ": requests lost other than by 429")
	report.add(name, percent(delivered), percent(high), percent(normal), len(after)-len(admitted), admitted.lost(),
		fmt.Sprintf("%.3f", perAdmitted), after.firstToken(0.99),
		target(t, delivered >= 0.9 && high >= 0.95 && perAdmitted < 1.2, "the survivors deliver, high priority first, with few retries"))
}

// upstreamAttempts is Envoy's own count. An attempt whose connection is refused never becomes a request there.
func upstreamAttempts(g *rig.Gateway) int {
	return g.Envoy.Stat(`^cluster\.tradewind_[abc]_[0-9a-f]+\.(upstream_rq_total|upstream_rq_pending_failure_eject)$`)
}
