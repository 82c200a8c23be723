package e2e

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"tradewind/internal/canary"
	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/wire"
)

// startUnjudged starts a canary on half of m's traffic, and returns once Envoy and every extproc have it.
func startUnjudged(t *testing.T, g *rig.Gateway) {
	t.Helper()
	records := g.Metric("tradewind_records_total")
	g.CLI(cheapestFirst("m", "--steps", "50", "--min-requests", "100000")...)
	rig.Eventually(t, "the extprocs have the canary", func() bool { return g.Metric("tradewind_records_total") >= records+2 })
	rig.Eventually(t, "Envoy has the canary", func() bool {
		return strings.Contains(rig.Fetch("http://"+g.Envoy.Admin+"/config_dump?resource=dynamic_route_configs"), wire.ArrivalHeader)
	})
}

func TestCanaryKeepsSessionsAndConversationsInOneArm(t *testing.T) {
	t.Parallel()
	dear, cheap := rig.StartMock(t, mock.Options{}), rig.StartMock(t, mock.Options{})
	g, _ := startWithTwoExtprocs(t, twoPolicies(dear, cheap, cheap))
	startUnjudged(t, g)

	system := `{"role":"system","content":"` + strings.Repeat("Be brief. ", 500) + `"}`
	for name, send := range map[string]func(id string, turn int) rig.Reply{
		"session": func(id string, _ int) rig.Reply { return g.Stream("m", wire.SessionHeader, id) },
		"conversation": func(id string, turn int) rig.Reply {
			later := strings.Repeat(`,{"role":"user","content":"`+strings.Repeat("More. ", 500)+`"}`, turn)
			return g.Do(http.MethodPost, rig.ChatPath, `{"model":"m","messages":[`+system+`,{"role":"user","content":"`+id+`"}`+later+`]}`)
		},
	} {
		arms := map[string]bool{}
		for id := range 24 {
			first := send(strconv.Itoa(id), 0).Backend()
			for turn := range 3 {
				rig.Expect(t, send(strconv.Itoa(id), turn+1), http.StatusOK, first)
			}
			arms[first] = true
		}
		if len(arms) != 2 {
			t.Errorf("every %s went to %v", name, arms)
		}
	}

	expectOutput(t, g.CLI("canary", "status", "m"), "running on 50%", "100000 requests in each arm")
	expectOutput(t, g.CLI("canary", "abort"), "m: aborted")
}

func TestCanaryCountsEachRequestOnceInItsArm(t *testing.T) {
	t.Parallel()
	// The pause lets a first token through before a fault can follow it.
	dear, cheap := rig.StartMock(t, mock.Options{}), rig.StartMock(t, mock.Options{Tokens: 4, TokenInterval: 40 * time.Millisecond})
	g, redis := startWithTwoExtprocs(t, twoPolicies(dear, cheap, cheap))
	startUnjudged(t, g)

	// Only the new arm starts at cheap, so a request is in it if cheap saw it at all.
	var want canary.Comparison
	// Only two of these fail before a token, which is too few to open cheap's breaker.
	for _, c := range []struct {
		fault mock.FaultKind
		send  func(string, ...string) rig.Reply
	}{
		{"", g.Stream}, {"", g.Chat}, {mock.FaultCut, g.Stream}, {mock.FaultErrorEvent, g.Stream},
		{mock.FaultReset, g.Stream}, {mock.FaultErrorEvent, g.Chat},
	} {
		cheap.SetFault(mock.Fault{Kind: c.fault, After: 2, Status: http.StatusInternalServerError})
		for inNewArm := false; !inNewArm; {
			seen := len(cheap.Seen())
			reply, arm := c.send("m"), &want.Old
			if inNewArm = len(cheap.Seen()) > seen; inNewArm {
				arm = &want.New
			}
			if arm.Requests++; reply.Err != nil || reply.Status != http.StatusOK || strings.Contains(reply.Body, `"error"`) {
				t.Logf("under the fault %s, the caller saw status %d and error %v", c.fault, reply.Status, reply.Err)
				arm.Errors++
			}
		}
	}

	redis.Do("FLUSHALL")
	got := new(canary.Comparison)
	defer func() {
		t.Logf("want %d requests and %d errors in the new arm, got %+v", want.New.Requests, want.New.Errors, got.New)
	}()
	rig.Eventually(t, "the counts agree", func() bool {
		got = canaryOf(t, g).Figures
		return got.Old.Requests == want.Old.Requests && got.Old.Errors == 0 &&
			got.New.Requests == want.New.Requests && got.New.Errors == want.New.Errors && want.New.Errors > 0
	})
}
