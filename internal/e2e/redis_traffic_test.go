package e2e

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"
	"time"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

var callsOfACommand = regexp.MustCompile(`calls=(\d+),usec=`)

func TestRedisTrafficDoesNotGrowWithTheRequestRate(t *testing.T) {
	t.Parallel()
	server := testbed.StartRedis(t)
	g := rig.Start(t, rig.Options{Redis: server, Env: keysOf("acme"), Config: fmt.Sprintf(`
backends: {a: {url: %q}}
models: {m: {targets: [{backend: a, price: {input: 1, output: 1}}]}}
tenants: {acme: {api_keys: [{env: KEY_acme}], limits: {rpm: 1000000, concurrency: 100}, budget: {usd: 1000, per: day}}}`,
		rig.StartMock(t, mock.Options{Tokens: 2}).URL)})
	commands := func() (sum int) {
		for _, match := range callsOfACommand.FindAllStringSubmatch(server.Client().Info(t.Context(), "commandstats").Val(), -1) {
			calls, _ := strconv.Atoi(match[1])
			sum += calls
		}
		return sum
	}
	// measure takes at least so long and so many requests, so that a busy machine changes only the length of the test.
	measure := func(pause time.Duration, least int) (requests, used int, took time.Duration) {
		before, start := commands(), time.Now()
		for ; requests < least || time.Since(start) < 2*time.Second; requests += 2 {
			rig.Expect(t, g.Chat("m", as("acme")...), 200)
			rig.Expect(t, g.Stream("m", as("acme")...), 200)
			time.Sleep(pause)
		}
		return requests, commands() - before, time.Since(start)
	}

	few, calm, calmTime := measure(200*time.Millisecond, 0)
	many, busy, busyTime := measure(time.Millisecond, 1000)
	t.Logf("%d requests in %s took %d commands, and %d in %s took %d", few, calmTime, calm, many, busyTime, busy)
	if expected := float64(calm) * busyTime.Seconds() / calmTime.Seconds(); calm == 0 || float64(busy) > 2*expected {
		t.Errorf("want about %.0f commands at the higher rate", expected)
	}
}
