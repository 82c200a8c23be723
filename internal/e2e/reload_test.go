package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"tradewind/internal/llm"
	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/xds"
)

// pausing is a backend whose streams stop after one token until they are told to finish.
type pausing struct {
	*rig.Backend
	resume chan struct{}
}

func startPausing(t *testing.T) pausing {
	resume := make(chan struct{})
	return pausing{resume: resume, Backend: rig.StartScripted(t, func(w http.ResponseWriter, r rig.Request) {
		if !strings.Contains(r.Body, `"stream":true`) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"choices":[{"message":{"content":"Hi"}}]}`)
			return
		}
		sendEvents(w, chatToken("before"))
		awaitOrEnd(t, resume)
		sendEvents(w, chatToken("after"), chatEnd)
	})}
}

// openStream reads the first token of model "m". finish fails the test unless the rest comes too.
func (p pausing) openStream(t *testing.T, client rig.Client, headers ...string) (finish func()) {
	t.Helper()
	response, err := client.Open(http.MethodPost, rig.ChatPath, rig.ChatBody("m", true), headers...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = response.Body.Close() })
	expectNext(t, response.Body, chatToken("before"))
	return func() {
		t.Helper()
		close(p.resume)
		expectNext(t, response.Body, chatToken("after")+chatEnd)
	}
}

// keepCalling calls model "m" without a break. stop fails the test if any call failed.
func keepCalling(t *testing.T, client rig.Client, headers ...string) (stop func()) {
	stopping, failure := make(chan struct{}), make(chan *rig.Reply, 1)
	go func() {
		defer close(failure)
		for {
			if reply := client.Chat("m", headers...); reply.Status != http.StatusOK {
				failure <- &reply
				return
			}
			select {
			case <-stopping:
				return
			default:
			}
		}
	}()
	return func() {
		t.Helper()
		close(stopping)
		if reply := <-failure; reply != nil {
			t.Errorf("a call failed meanwhile: %v", reply)
		}
	}
}

func statusOf(t *testing.T, g *rig.Gateway) (status xds.Status) {
	t.Helper()
	if err := json.Unmarshal([]byte(rig.Fetch("http://"+g.Admin+"/v1/status")), &status); err != nil {
		t.Fatal(err)
	}
	return status
}

func awaitConfigError(t *testing.T, g *rig.Gateway, text string) {
	t.Helper()
	rig.Eventually(t, "the status shows "+text, func() bool { return strings.Contains(statusOf(t, g).ConfigError, text) })
}

// expectListenersUntouched stands in for a wait: a replaced listener cuts its streams only when the drain time ends.
func expectListenersUntouched(t *testing.T, envoy *rig.Envoy) {
	t.Helper()
	if changes := envoy.Stat(`^listener_manager\.listener_(modified|removed|in_place_updated)$`); changes > 0 {
		t.Errorf("listeners were changed %d times", changes)
	}
}

func awaitHeaderAt(t *testing.T, backend *rig.Backend, name, value string) {
	t.Helper()
	rig.Eventually(t, "the backend gets "+name+": "+value, func() bool {
		seen := backend.Seen()
		return len(seen) > 0 && seen[len(seen)-1].Header.Get(name) == value
	})
}

func TestEditsApplyAndCutNoStream(t *testing.T) {
	t.Parallel()
	a, b := startPausing(t), rig.StartMock(t, mock.Options{Key: "second"})
	config := fmt.Sprintf(`
gateway: {attempts: 3}
backends: {a: {url: %q, api_key: {file: provider}, headers: {x-edition: one}}}
models: {m: {targets: [{backend: a}]}}
tenants: {acme: {api_keys: [{file: tenant}]}, steady: {api_keys: [{env: KEY_steady}]}}`, a.URL)
	g := rig.Start(t, rig.Options{Config: config, Env: keysOf("steady"), Files: map[string]string{"provider": "first\n", "tenant": "secret-old\n"}})
	edit := func(pairs ...string) {
		config = strings.NewReplacer(pairs...).Replace(config)
		g.Reconfigure(config)
	}
	finish, stop := a.openStream(t, g.Client, as("old")...), keepCalling(t, g.Client, as("steady")...)

	g.WriteFile("provider", "second\n")
	awaitHeaderAt(t, a.Backend, "Authorization", "Bearer second")

	g.WriteFile("tenant", "secret-new\n")
	rig.Eventually(t, "the tenant's new key works", func() bool { return g.Chat("m", as("new")...).Status == http.StatusOK })
	expectRefusal(t, g.Chat("m", as("old")...), http.StatusUnauthorized, llm.CodeInvalidKey)

	// Only the cluster changes, and Envoy keeps it warming until its endpoints are sent again.
	edit("x-edition: one", "x-edition: two")
	awaitHeaderAt(t, a.Backend, "x-edition", "two")

	g.WriteConfig(strings.Replace(config, "backend: a", "backend: missing", 1))
	awaitConfigError(t, g, `"missing"`)
	g.XDS.AwaitOutput("the last good config stays in force")
	if stale := rig.Metric(g.Admin, "tradewind_config_stale"); stale != 1 {
		t.Errorf("tradewind_config_stale is %v after a bad edit", stale)
	}

	edit(a.URL, b.URL, "attempts: 3", "attempts: 2, max_body: 1MiB", "models: {", "models: {added: {timeouts: {idle: 1m}, targets: [{backend: a}]}, ")
	rig.Expect(t, g.Chat("added", as("new")...), http.StatusOK, "a")
	if lastSeen(t, b).Host != b.Address || statusOf(t, g).ConfigError != "" {
		t.Errorf("after a good edit, the status is %+v", statusOf(t, g))
	}
	stop()
	rig.Eventually(t, "the stream's cluster is gone", func() bool { return g.Envoy.Stat(`^cluster_manager\.cluster_removed$`) == 1 })
	finish()
	expectListenersUntouched(t, g.Envoy)
	if timeouts := g.Envoy.Stat(`init_fetch_timeout$`); timeouts > 0 {
		t.Errorf("Envoy gave up waiting for a resource %d times", timeouts)
	}
}

func TestXDSRestartsWithAnotherConfigDuringAStream(t *testing.T) {
	t.Parallel()
	a := startPausing(t)
	config := fmt.Sprintf(`
backends: {a: {url: %q, api_key: {file: provider}, headers: {x-edition: one}}}
models: {m: {targets: [{backend: a}]}}`, a.URL)
	g := rig.Start(t, rig.Options{Config: config, Files: map[string]string{"provider": "first"}})
	finish, stop := a.openStream(t, g.Client), keepCalling(t, g.Client)

	g.XDS.Kill()
	rig.Expect(t, g.Chat("m"), http.StatusOK, "a")
	g.WriteFile("provider", "second")
	g.WriteConfig(strings.NewReplacer("one", "two", "models: {", "models: {added: {targets: [{backend: a}]}, ").Replace(config))
	g.XDS.Start()

	awaitHeaderAt(t, a.Backend, "x-edition", "two")
	awaitHeaderAt(t, a.Backend, "Authorization", "Bearer second")
	rig.Eventually(t, "the new model is served", func() bool { return g.Chat("added").Status == http.StatusOK })
	stop()
	finish()
	expectListenersUntouched(t, g.Envoy)
	if lost := g.Envoy.Stat(`init_fetch_timeout$|^cluster_manager\.cluster_removed$`); lost > 0 {
		t.Errorf("Envoy lost or gave up on %d resources", lost)
	}
}
