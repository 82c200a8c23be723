package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/spend"
	"tradewind/internal/testbed"
)

// costAt is the total of the rows that have each of the names as their tenant, model or backend.
func costAt(admin string, names ...string) (sum spend.Row) {
	var report spend.Report
	_ = json.Unmarshal([]byte(rig.Fetch("http://"+admin+"/v1/cost")), &report) // A failure shows as no spend.
rows:
	for _, row := range report.Rows {
		for _, name := range names {
			if row.Group["tenant"] != name && row.Group["model"] != name && row.Group["backend"] != name {
				continue rows
			}
		}
		sum.Attempts, sum.EstimatedAttempts = sum.Attempts+row.Attempts, sum.EstimatedAttempts+row.EstimatedAttempts
		sum.InputTokens, sum.OutputTokens = sum.InputTokens+row.InputTokens, sum.OutputTokens+row.OutputTokens
		sum.USD, sum.EstimatedUSD = sum.USD+row.USD, sum.EstimatedUSD+row.EstimatedUSD
	}
	return sum
}

func awaitCost(t *testing.T, admin string, attempts int, names ...string) (row spend.Row) {
	t.Helper()
	rig.Eventually(t, fmt.Sprintf("%d attempts of %v are in the report", attempts, names), func() bool {
		row = costAt(admin, names...)
		return row.Attempts >= int64(attempts)
	})
	if row.Attempts != int64(attempts) {
		t.Fatalf("want %d attempts of %v, got %+v", attempts, names, row)
	}
	return row
}

func expectDollars(t *testing.T, what string, want, got float64) {
	t.Helper()
	if math.Abs(want-got) > 1e-9 {
		t.Errorf("%s: want $%.9f, got $%.9f", what, want, got)
	}
}

// pricedAlike is a config with one backend, a, and a model of each name at one price.
func pricedAlike(backend *rig.Backend, price string, models ...string) string {
	var config strings.Builder
	fmt.Fprintf(&config, "backends: {a: {url: %q}}\nmodels:\n", backend.URL)
	for _, name := range models {
		fmt.Fprintf(&config, "  %q: {targets: [{backend: a, price: %s}]}\n", name, price)
	}
	return config.String()
}

// startEcho answers with the body's "reply".
func startEcho(t *testing.T) *rig.Backend {
	t.Helper()
	return rig.StartScripted(t, func(w http.ResponseWriter, r rig.Request) {
		if reply := gjson.Get(r.Body, "reply").Str; gjson.Get(r.Body, "stream").Bool() {
			sendEvents(w, reply)
		} else {
			_, _ = io.WriteString(w, reply)
		}
	})
}

func echoBody(model, reply string) string {
	return fmt.Sprintf(`{"model":%q,"stream":%t,"reply":%q}`, model, reply[0] != '{', reply)
}

func TestCachedTokensAreChargedOnceAtTheirPrice(t *testing.T) {
	t.Parallel()
	const (
		openAI    = `"usage":{"prompt_tokens":1000,"completion_tokens":100,"prompt_tokens_details":{"cached_tokens":900}}`
		responses = `"usage":{"input_tokens":1000,"output_tokens":100,"input_tokens_details":{"cached_tokens":900}}`
		anthropic = `"usage":{"input_tokens":100,"cache_read_input_tokens":900,"output_tokens":%d}`
	)
	cases := map[string]struct {
		path, reply string
		usd         float64
	}{
		"chat":             {rig.ChatPath, "{" + openAI + "}", 0.00039},
		"chat-stream":      {rig.ChatPath, chatToken("Hi") + chatFinish + `data: {"choices":[],` + openAI + "}\n\n" + chatDone, 0.00039},
		"flat":             {"/v1/completions", `{"usage":{"prompt_tokens":1000,"cached_tokens":900,"completion_tokens":100}}`, 0.00039},
		"proxied":          {rig.ChatPath, `{"usage":{"prompt_tokens":1000,"cache_read_input_tokens":900,"completion_tokens":100}}`, 0.00039},
		"thinking":         {rig.ChatPath, `{"usage":{"prompt_tokens":1000,"cached_tokens":900,"completion_tokens":30,"total_tokens":1100}}`, 0.00039},
		"responses":        {"/v1/responses", "{" + responses + "}", 0.00039},
		"responses-stream": {"/v1/responses", `data: {"type":"response.completed","response":{` + responses + "}}\n\n", 0.00039},
		"messages":         {"/v1/messages", "{" + fmt.Sprintf(anthropic, 100) + "}", 0.00039},
		"messages-stream": {"/v1/messages", `data: {"type":"message_start","message":{` + fmt.Sprintf(anthropic, 1) + "}}\n\n" +
			`data: {"type":"message_delta","usage":{"output_tokens":100}}` + "\n\n" + `data: {"type":"message_stop"}` + "\n\n", 0.00039},
		"write":      {"/v1/messages", `{"usage":{"input_tokens":100,"cache_creation_input_tokens":800,"output_tokens":100}}`, 0.0013},
		"embeddings": {"/v1/embeddings", `{"usage":{"prompt_tokens":1000}}`, 0.001},
	}
	models := []string{"any-*"}
	for name := range cases {
		models = append(models, name)
	}
	g := rig.Start(t, rig.Options{
		Config: pricedAlike(startEcho(t), "{input: 1, cached: 0.1, cache_write: 1.25, output: 2}", models...), Redis: testbed.StartRedis(t),
	})
	rig.Expect(t, g.Do(http.MethodPost, "/v1/messages/count_tokens", echoBody("chat", `{"input_tokens":5}`)), http.StatusOK)
	for name, c := range cases {
		rig.Expect(t, g.Do(http.MethodPost, c.path, echoBody(name, c.reply)), http.StatusOK)
		rig.Expect(t, g.Do(http.MethodPost, c.path, echoBody("any-"+name, c.reply)), http.StatusOK)
	}
	if total := awaitCost(t, g.Admin, 2*len(cases)); total.EstimatedAttempts != 0 {
		t.Errorf("some cost is estimated: %+v", total)
	}
	for name, c := range cases {
		expectDollars(t, name, c.usd, costAt(g.Admin, name).USD)
		expectDollars(t, name+"'s metric", c.usd, g.Metric("tradewind_cost_usd_total", fmt.Sprintf("model=%q", name), `usage="reported"`))
	}
	awaitCost(t, g.Admin, len(cases), "any-*")
	if got := g.CLI("cost", "--by", "backend", "--csv"); !strings.HasSuffix(got, "\na,22,0,21800,16200,1600,2000,0.01162,0\n") {
		t.Errorf("the CSV is\n%s", got)
	}
}

func TestMissingUsageIsEstimatedOnce(t *testing.T) {
	t.Parallel()
	long, hung := rig.StartMock(t, mock.Options{Tokens: 4000}), rig.StartMock(t, mock.Options{})
	long.SetFault(mock.Fault{Kind: mock.FaultStall, After: 50})
	hung.SetFault(mock.Fault{Kind: mock.FaultHang})
	cut := rig.StartMock(t, mock.Options{TokenInterval: 40 * time.Millisecond})
	busy, gone := rig.StartMock(t, mock.Options{}), rig.StartMock(t, mock.Options{})
	cut.SetFault(mock.Fault{Kind: mock.FaultCut, After: 10})
	busy.SetFault(mock.Fault{Kind: mock.FaultStatus})
	gone.Stop()
	g := rig.Start(t, rig.Options{Extprocs: 2, Redis: testbed.StartRedis(t), Config: fmt.Sprintf(`
backends: {long: {url: %q}, hung: {url: %q}, cut: {url: %q}, busy: {url: %q}, gone: {url: %q, probe: {health: false}}, echo: {url: %q}}
x-price: &p {input: 1, output: 2}
models:
  left-stream: {targets: [{backend: long, price: *p}]}
  left-plain: {targets: [{backend: hung, price: *p}]}
  broken: {targets: [{backend: cut, price: *p}]}
  silent: {targets: [{backend: echo, price: *p}]}
  refused: {strategy: ordered, targets: [{backend: busy, price: *p}, {backend: gone, price: *p}]}
  slow: {strategy: ordered, timeouts: {first_token: 1s}, targets: [{backend: hung, price: *p}, {backend: echo, price: *p}]}`,
		long.URL, hung.URL, cut.URL, busy.URL, gone.URL, startEcho(t).URL)})

	stream := openStream(t, g, rig.ChatPath, rig.ChatBody("left-stream", true))
	for seen := ""; strings.Count(seen, `"content":" `) < 49; {
		piece := make([]byte, 4096)
		n, err := stream.Read(piece)
		if seen += string(piece[:n]); err != nil {
			t.Fatalf("%v after %s", err, seen)
		}
	}
	_ = stream.Close()

	ctx, leave := context.WithCancel(t.Context())
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, g.URL+rig.ChatPath, strings.NewReader(rig.ChatBody("left-plain", false)))
	go func() { _, _ = g.HTTP.Do(request) }()
	rig.Eventually(t, "the backend has the plain call", func() bool { return len(hung.Seen()) == 1 })
	leave()
	rig.Eventually(t, "both are cancelled, and their seats free", func() bool {
		return long.Stats().Cancelled == 1 && hung.Stats().Cancelled == 1 && g.Metric("tradewind_target_in_flight") == 0
	})

	if reply := g.Chat("refused"); !strings.Contains(reply.Body, "busy answered 503; gone could not be reached") {
		t.Errorf("want both backends tried, got %v", reply)
	}
	g.Stream("broken")
	noUsage := strings.Repeat(chatToken("Hi"), 30) + chatDone
	rig.Expect(t, g.Do(http.MethodPost, rig.ChatPath, echoBody("silent", noUsage)), http.StatusOK)
	rig.Expect(t, g.Do(http.MethodPost, rig.ChatPath, echoBody("slow", chatToken("Hi")+chatFinish+chatUsage+chatDone)), http.StatusOK, "echo")

	awaitCost(t, g.Admin, 6)
	for model, output := range map[string][2]int64{"left-stream": {40, 60}, "left-plain": {200, 200}, "broken": {8, 12}, "silent": {30, 31}} {
		row := awaitCost(t, g.Admin, 1, model)
		if row.EstimatedAttempts != 1 || row.EstimatedUSD != row.USD || row.InputTokens == 0 || row.OutputTokens < output[0] || row.OutputTokens > output[1] {
			t.Errorf("%s: want an estimate of %v output tokens, got %+v", model, output, row)
		}
		expectDollars(t, model, float64(row.InputTokens+2*row.OutputTokens)/1e6, row.USD)
	}
	if row := awaitCost(t, g.Admin, 1, "slow", "hung"); row.EstimatedUSD == 0 || row.OutputTokens != 0 {
		t.Errorf("the attempt that sent no token is %+v", row)
	}
	expectDollars(t, "the attempt that answered", 0.000013, costAt(g.Admin, "slow", "echo").USD)
	awaitAttempts(t, g, 2, `outcome="client_left"`, `model="left-`)
	if got := g.CLI("cost"); !strings.Contains(got, "usage was missing from 5 of the attempts") {
		t.Errorf("the table is\n%s", got)
	}
}

// startPausingWithUsage streams a token, and the rest of the answer once it is told to.
func startPausingWithUsage(t *testing.T) (backend *rig.Backend, finish chan struct{}) {
	t.Helper()
	finish = make(chan struct{})
	return rig.StartScripted(t, func(w http.ResponseWriter, _ rig.Request) {
		sendEvents(w, chatToken("Hi"))
		awaitOrEnd(t, finish)
		sendEvents(w, chatFinish+chatUsage+chatDone)
	}), finish
}

func TestAStreamIsChargedAsAtDispatchByAnyReplica(t *testing.T) {
	t.Parallel()
	backend, finish := startPausingWithUsage(t)
	g := rig.Start(t, rig.Options{Config: pricedAlike(backend, "{input: 1, output: 2}", "kept", "removed"), Redis: testbed.StartRedis(t)})
	var streams []io.Reader
	for _, model := range []string{"kept", "removed"} {
		streams = append(streams, openStream(t, g, rig.ChatPath, rig.ChatBody(model, true)))
	}
	g.Reconfigure(pricedAlike(backend, "{input: 100, output: 200}", "kept"))

	// The replica that picked is gone, and a third stream goes by the fallback routes before a new one starts.
	g.KillExtprocs()
	streams = append(streams, openStream(t, g, rig.ChatPath,
		`{"model":"kept","stream":true,"stream_options":{"include_usage":true}}`))
	g.Extprocs[0].Start()
	g.Envoy.AwaitExtprocs(1)
	close(finish)
	for _, stream := range streams {
		if _, err := io.ReadAll(stream); err != nil {
			t.Fatal(err)
		}
	}
	expectDollars(t, "the removed model", 0.000013, awaitCost(t, g.Admin, 1, "removed").USD)
	expectDollars(t, "one at the old price and one at the new", 0.000013+0.0013, awaitCost(t, g.Admin, 2, "kept").USD)
}

func TestFeesTransferColdStartsAndProbes(t *testing.T) {
	t.Parallel()
	echo := startEcho(t)
	g := rig.Start(t, rig.Options{Redis: testbed.StartRedis(t), Config: fmt.Sprintf(`
gateway: {region: here}
backends: {near: {url: %q, region: here}, far: {url: %[1]q, region: there}, probed: {url: %q, probe: {inference: 1h}}}
x-moved: &moved {input: 0, output: 0, transfer: 1000}
models:
  local: {targets: [{backend: near, price: *moved}]}
  remote: {targets: [{backend: far, price: *moved}]}
  cold: {targets: [{backend: near, price: {request: 0.01, cold_start: {usd: 0.5, after: 1h}}}]}
  watched: {targets: [{backend: probed, price: {output: 1000}}]}`, echo.URL, rig.StartMock(t, mock.Options{}).URL)})
	const reply = `{"usage":{"prompt_tokens":7,"completion_tokens":3}}`
	for _, model := range []string{"local", "remote", "cold", "cold"} {
		rig.Expect(t, g.Do(http.MethodPost, rig.ChatPath, echoBody(model, reply)), http.StatusOK)
	}
	expectDollars(t, "within the region", 0, awaitCost(t, g.Admin, 1, "local").USD)
	expectDollars(t, "between regions", float64(len(echoBody("remote", reply))+len(reply))/1e6, awaitCost(t, g.Admin, 1, "remote").USD)
	expectDollars(t, "one cold start and two fees", 0.52, awaitCost(t, g.Admin, 2, "cold").USD)
	expectDollars(t, "the probe", 0.001, awaitCost(t, g.Admin, 1, spend.ProbesTenant, "watched").USD)
}

func TestRunKeepsSpendWithoutRedis(t *testing.T) {
	t.Parallel()
	admin := testbed.FreeAddr(t)
	run := startRun(t, testbed.FreeAddr(t), admin, rig.StartMock(t, mock.Options{TokenInterval: 5 * time.Millisecond}))
	run.AwaitOutput(runIsServing)
	rig.Expect(t, run.Chat("m"), http.StatusOK)
	rig.Expect(t, run.Stream("m"), http.StatusOK)
	run.Stop()
	run.Start()
	if row := awaitCost(t, admin, 2); row.OutputTokens != 2*mock.DefaultTokens {
		t.Errorf("after a restart the spend is %+v", row)
	}
	rig.Eventually(t, "it serves again", func() bool { return strings.Count(run.Output.String(), runIsServing) == 2 })
	run.Stop()
}
