package collector

import (
	"bytes"
	"io"
	"net/http"
	"testing"

	"tradewind/internal/config"
	"tradewind/internal/llm"
	"tradewind/internal/mock"
	"tradewind/internal/routing"
)

// targetA is the model m on the backend a.
var targetA = routing.TargetID("m", "a", "")

func hasInference(all routing.Readings) bool { return all.Inferences[targetA].Sequence != 0 }

func TestInferenceUsesTheFirstEndpointThatTheBackendHas(t *testing.T) {
	endpoints := llm.EndpointSet(0)
	for _, c := range []struct {
		endpoint llm.Endpoint
		body     string
	}{
		{llm.Embeddings, `{"model":"m","input":"Hi"}`},
		{llm.Completions, `{"model":"m","prompt":"Hi","max_tokens":1}`},
		{llm.Responses, `{"model":"m","input":"Hi","max_output_tokens":16,"store":false}`},
		{llm.Messages, `{"model":"m","messages":[{"role":"user","content":"Hi"}],"max_tokens":1}`},
		{llm.Chat, `{"model":"m","messages":[{"role":"user","content":"Hi"}],"max_tokens":1}`},
	} {
		endpoints = endpoints.With(c.endpoint)
		t.Run(c.endpoint.String(), func(t *testing.T) {
			sent := make(chan string, 10)
			backend, _ := serve(t, mock.New(mock.Options{Key: key, FirstToken: beat, Observe: func(r *http.Request, body []byte) {
				sent <- r.URL.Path + string(body)
			}}))
			backend.Endpoints, backend.Probe.Inference = endpoints, never
			r := newRig(t, map[string]config.Backend{"a": backend})
			r.start("one")

			reading := r.await("a reading", hasInference).Inferences[targetA]
			if reading.Problem != "" || reading.Took < beat {
				t.Errorf("reading is %+v", reading)
			}
			equal(t, "request", <-sent, c.endpoint.Path()+c.body)
			r.wantMetric(`tradewind_probe_paid_total{backend="a",holder="one",model="m",outcome="answered"} 1`)
			r.wantMetric(`tradewind_probe_paid_duration_seconds_count{backend="a",holder="one",model="m"} 1`)
		})
	}
}

func TestOnlyTargetsWithAKnownModelAreProbed(t *testing.T) {
	jobs := wantedJobs(&config.Config{
		Backends: map[string]config.Backend{"a": {Probe: config.Probe{Inference: never}}, "free": {}},
		Models: map[string]config.Model{
			"m":   {Targets: []config.Target{{Backend: "a"}, {Backend: "a", Model: "org/m"}, {Backend: "free"}}},
			"x-*": {Targets: []config.Target{{Backend: "a"}, {Backend: "a", Model: "fixed"}}},
		},
	})
	equal(t, "jobs", len(jobs), 3)
	for id, model := range map[string]string{
		targetA: "m", routing.TargetID("m", "a", "org/m"): "org/m", routing.TargetID("x-*", "a", "fixed"): "fixed",
	} {
		equal(t, "model sent", jobs[jobKey{inferenceJob, id}].backendModel, model)
	}
}

func TestInferenceLearnsToSendMaxCompletionTokens(t *testing.T) {
	model := mock.New(mock.Options{})
	backend, seen := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if bytes.Contains(body, []byte(`"max_tokens"`)) {
			answering(http.StatusBadRequest, `{"error":{"message":"Use 'max_completion_tokens' instead."}}`)(w, r)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		model.ServeHTTP(w, r)
	}))
	backend.Probe.Inference = 2 * beat
	r := newRig(t, map[string]config.Backend{"a": backend})
	r.start("one")
	first := r.await("a reading", hasInference).Inferences[targetA]
	r.await("another", func(all routing.Readings) bool { return all.Inferences[targetA].Sequence != first.Sequence })

	// A lost race with the next probe only delays this; a second refusal would leave it false for good.
	eventually(t, "one refusal in all", func() bool { return len(seen.calls("POST"))-model.Stats().Requests == 1 })
	equal(t, "problem", first.Problem, "")
}

func TestJudge(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		want   outcome
	}{
		{200, `{"choices":[]}`, answered},
		{200, `{"error":{"message":"boom"}}`, failed},
		{200, `{"choi`, failed},
		{302, "", failed},
		{400, `{"error":{"message":"This is not a chat model."}}`, inconclusive},
		{401, "", failed},
		{403, "", inconclusive},
		{404, "", inconclusive},
		{422, "", inconclusive},
		{429, "", inconclusive},
		{429, `{"error":{"type":"insufficient_quota"}}`, failed},
		{500, "", failed},
		{503, "", inconclusive},
	} {
		if got := judge(result{status: c.status, body: []byte(c.body)}); got.outcome != c.want {
			t.Errorf("%d %s is %v, want %v", c.status, c.body, got.outcome, c.want)
		}
	}
}

func TestInferenceProblemsHoldNoKeyAndClear(t *testing.T) {
	model := mock.New(mock.Options{})
	model.SetFault(mock.Fault{Kind: mock.FaultStatus, Status: http.StatusUnauthorized})
	backend, _ := serve(t, model)
	backend.Probe.Inference = beat
	r := newRig(t, map[string]config.Backend{"a": backend})
	r.start("one")
	equal(t, "problem", r.await("a reading", hasInference).Inferences[targetA].Problem, "status 401 (misconfigured)")
	eventually(t, "more probes", func() bool { return model.Stats().Requests > 3 })

	model.SetFault(mock.Fault{Kind: mock.FaultStatus, Status: http.StatusBadRequest})
	r.await("no reading", func(all routing.Readings) bool { return !hasInference(all) })
	equal(t, "failures and keys logged", [2]int{r.logged("probe fails"), r.logged(key)}, [2]int{1, 0})
}
