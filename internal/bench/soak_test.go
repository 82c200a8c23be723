//go:build soak

package bench

import (
	"crypto/rand"
	"flag"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

var soakLength = flag.Duration("duration", 15*time.Minute, "how long traffic flows")

const (
	// soakRate makes over a million requests in a full run.
	soakRate     = 1200
	invalidModel = "invalid model"
)

// mixed gives every request a session id and a prompt of its own. Of each ten, one names a model that doesn't exist,
// one names a new model that a pattern passes through, and one is given up at some point before its answer ends.
func mixed(n int) call {
	unique, model := rand.Text(), "m"
	c := call{stream: n/10%2 == 1, tokens: quick.Tokens, headers: []string{"x-api-key", "soak", "x-tradewind-session", unique}}
	switch n % 10 {
	case 0:
		model, c.group = "missing-"+unique, invalidModel
	case 1:
		model = "any-" + unique
	case 2:
		c.leaves, c.patience = true, time.Duration(1+n/20%30)*time.Millisecond
	}
	c.body = fmt.Appendf(nil, `{"model":%q,"stream":%t,"user":%q,"messages":[{"role":"user","content":%q}]}`,
		model, c.stream, unique, strings.Repeat(unique+" ", 1+n%97))
	return c
}

func TestSoak(t *testing.T) {
	if *soakLength <= 0 {
		t.Fatal("-duration must be above zero")
	}
	backends, redis := startFleet(t, quick, quick, quick), testbed.StartRedis(t)
	g := startGateway(t, rig.Options{Redis: redis, Env: []string{"SOAK_KEY=soak"}, Config: backends.config(layout{
		models:   `"any-*": {strategy: weighted, targets: [{backend: a}, {backend: b}, {backend: c}]}`,
		sections: "tenants: {soak: {api_keys: [{env: SOAK_KEY}]}}",
	})})

	// Each round goes through every fault, so the first has been everywhere that the later ones go.
	const rounds = 5
	sent := newTable("Traffic", "Round", "Requests", "Succeeded", "Client left", "Invalid model, refused", "Streams broken", "Failed")
	var early []reading
	for round := range rounds {
		requests := openLoop(g.Client, limited(soakRate), mixed)
		inflictFaults(*soakLength/rounds, func(turn int) int { return turn % len(backends) }, backends)
		all := requests.stop()
		rest := all.where(func(r result) bool { return r.group != invalidModel || r.status != http.StatusNotFound })
		sent.add(round+1, len(all), rest.count(succeeded), rest.count(left), len(all)-len(rest),
			rest.count(brokeLoudly, brokeSilently), rest.count(failed))
		rest.where(func(r result) bool { return r.verdict != brokeLoudly }).printLosses(fmt.Sprint("Requests lost in round ", round+1))
		if round == 0 {
			early = readAtRest(t, g, redis)
		}
	}
	late := readAtRest(t, g, redis)
	sent.print()

	report := newTable("At rest, after the first round and after the last", "", "Early", "Late", "At most", "")
	for i, r := range late {
		limit := r.limit(early[i].value)
		report.add(r.name, early[i].value, r.value, limit, target(t, r.value <= limit, "%s is at most %d", r.name, limit))
	}
	report.print()
}
