package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"tradewind/internal/mock"
	"tradewind/internal/requestlog"
	"tradewind/internal/rig"
)

func TestRequestLogHasEachAttemptAndCanBeSimulated(t *testing.T) {
	t.Parallel()
	const firstToken = 50 * time.Millisecond
	broken, sound := rig.StartMock(t, mock.Options{}), rig.StartMock(t, mock.Options{FirstToken: firstToken, Tokens: 7})
	broken.SetFault(mock.Fault{Kind: mock.FaultStatus, Status: http.StatusInternalServerError})
	path := filepath.Join(t.TempDir(), "requests.jsonl")
	g := rig.Start(t, rig.Options{
		ExtprocArgs: []string{"--request-log", path}, Env: []string{"PROVIDER_KEY=secret-provider", "ACME_KEY=secret-tenant"},
		Config: fmt.Sprintf(`
backends: {a: {url: %q}, b: {url: %q, api_key: {env: PROVIDER_KEY}}}
models: {m: {strategy: ordered, targets: [{backend: a, price: {input: 0, output: 0}}, {backend: b, price: {input: 1000, output: 2000}}]}}
tenants: {acme: {api_keys: [{env: ACME_KEY}]}}`, broken.URL, sound.URL),
	})
	began := time.Now()
	var promptTokens int64
	for _, stream := range []bool{false, true} {
		body := strings.Replace(rig.ChatBody("m", stream), "Hi", "secret prompt", 1)
		reply := g.Do(http.MethodPost, rig.ChatPath, body, "authorization", "Bearer secret-tenant")
		rig.Expect(t, reply, http.StatusOK, "b")
		promptTokens = max(promptTokens, gjson.Get(reply.Body, "usage.prompt_tokens").Int())
	}
	read := func() string {
		content, _ := os.ReadFile(path)
		return string(content)
	}
	rig.Eventually(t, "both answers are logged", func() bool { return strings.Count(read(), `"success"`) == 2 })
	g.Extprocs[0].Stop()
	if strings.Contains(read(), "secret") {
		t.Errorf("the log holds a key or a prompt:\n%s", read())
	}

	var got []string
	for line := range strings.Lines(read()) {
		var e requestlog.Entry
		if err := json.Unmarshal([]byte(line), &e); err != nil || e.Time.Before(began.Add(-time.Second)) || e.Time.After(time.Now()) {
			t.Fatalf("%v in %s", err, line)
		}
		got = append(got, fmt.Sprintln(e.Version, e.Tenant, e.Model, e.Endpoint, e.Backend, e.Outcome, e.Streamed, e.InputTokens, e.OutputTokens))
		if cost := 0.001*float64(e.InputTokens) + 0.002*float64(e.OutputTokens); math.Abs(e.Cost-cost) > 1e-9 {
			t.Errorf("want a cost of %v in %s", cost, line)
		}
		if e.Backend == "b" && (e.Total < firstToken.Seconds() || e.Streamed != (e.FirstToken >= firstToken.Seconds())) {
			t.Errorf("the times are not the backend's in %s", line)
		}
	}
	want := []string{
		"1 acme m chat a broken false 0 0\n", "1 acme m chat a broken true 0 0\n",
		fmt.Sprintf("1 acme m chat b success false %d 7\n", promptTokens), fmt.Sprintf("1 acme m chat b success true %d 7\n", promptTokens),
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	if out := g.CLI("simulate", path, "--json"); gjson.Get(out, "requests").Int() != 2 {
		t.Errorf("want the two requests, got %s", out)
	}
}
