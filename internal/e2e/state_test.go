package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

// startResponder answers with a new id and new encrypted reasoning each time. Both are told in headers too.
func startResponder(t *testing.T, name string) *rig.Backend {
	t.Helper()
	var count atomic.Int32
	return rig.StartScripted(t, func(w http.ResponseWriter, r rig.Request) {
		id := fmt.Sprintf("resp_%s%d", name, count.Add(1))
		secret := id + "/" + strings.Repeat("A", 5000)
		w.Header().Set("x-id", id)
		w.Header().Set("x-secret", secret)
		padding := strings.Repeat("x", int(gjson.Get(r.Body, "padding").Int()))
		response := fmt.Sprintf(`{"id":%q,"before":%q,"output":[{"type":"reasoning","encrypted_content":%q}],"after":%[2]q}`, id, padding, secret)
		if !gjson.Get(r.Body, "stream").Bool() {
			_, _ = w.Write([]byte(response))
			return
		}
		sendEvents(w, `data: {"type":"response.created","response":{"id":"`+id+`"}}`+"\n\n",
			`data: {"type":"response.output_text.delta","delta":"Hi"}`+"\n\n", `data: {"type":"response.completed","response":`+response+"}\n\n")
	})
}

func TestFollowUpGoesWhereItsStateIs(t *testing.T) {
	t.Parallel()
	a, b, redis := startResponder(t, "a"), startResponder(t, "b"), testbed.StartRedis(t)
	config := func(weightOfA int) string {
		return fmt.Sprintf(`
backends: {a: {url: %q}, b: {url: %q}}
models: {m: {strategy: weighted, targets: [{backend: a, weight: %d}, {backend: b, weight: %d}]}}
tenants: {one: {api_keys: [{env: ONE}]}, two: {api_keys: [{env: TWO}]}}`, a.URL, b.URL, weightOfA, 10001-weightOfA)
	}
	g := rig.Start(t, rig.Options{Config: config(5000), Extprocs: 2, Redis: redis, Env: []string{"ONE=one", "TWO=two"}})
	ask := func(key, fields string) rig.Reply {
		return g.Do(http.MethodPost, "/v1/responses", `{"model":"m",`+fields+`}`, "x-api-key", key)
	}
	followUps := func(first rig.Reply) []string {
		return []string{
			`"previous_response_id":"` + first.Header.Get("x-id") + `"`,
			`"store":false,"input":[{"encrypted_content":"` + strings.ReplaceAll(first.Header.Get("x-secret"), "/", `\/`) + `"}]`,
		}
	}

	var fromA rig.Reply
	for range 6 {
		for _, kind := range []string{`"stream":true`, `"stream":false`, `"stream":true,"padding":200000`, `"padding":200000`} {
			first := ask("one", kind)
			for _, followUp := range followUps(first) {
				rig.Expect(t, ask("one", followUp), http.StatusOK, first.Backend())
			}
			if first.Backend() == "a" {
				fromA = first
			}
		}
	}

	// Other replicas, which prefer b, know from Redis.
	g.Reconfigure(config(1))
	g.KillExtprocs()
	for _, e := range g.Extprocs {
		e.Start()
	}
	g.Envoy.AwaitExtprocs(2)
	for _, followUp := range followUps(fromA) {
		rig.Expect(t, ask("one", followUp), http.StatusOK, "a")
	}
	if reply := ask("two", followUps(fromA)[0]); reply.Status != http.StatusBadRequest || reply.Field("error.code") != "state_unknown" {
		t.Errorf("another tenant got %v", reply)
	}

	a.Stop()
	seenByB := len(b.Seen())
	if reply := ask("one", followUps(fromA)[0]); reply.Status < 500 || !strings.Contains(reply.Body, "earlier response") || len(b.Seen()) != seenByB {
		t.Errorf("with a down: %v", reply)
	}
	redis.Freeze()
	defer redis.Thaw()
	if reply := ask("one", followUps(fromA)[0]); reply.Status != http.StatusServiceUnavailable || !strings.Contains(reply.Body, "Redis") {
		t.Errorf("with Redis frozen: %v", reply)
	}
}
