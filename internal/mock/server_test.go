package mock_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tradewind/internal/mock"
)

// serve calls the handler without a network, so that it can run on synctest's clock.
func serve(ctx context.Context, s *mock.Server, w http.ResponseWriter, body string) {
	defer func() {
		if r := recover(); r != nil && r != any(http.ErrAbortHandler) {
			panic(r)
		}
	}()
	s.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodPost, chatPath, strings.NewReader(body)))
}

// timedRecorder notes when each write came.
type timedRecorder struct {
	*httptest.ResponseRecorder
	start  time.Time
	writes []time.Duration
}

func newTimedRecorder() *timedRecorder {
	return &timedRecorder{ResponseRecorder: httptest.NewRecorder(), start: time.Now()}
}

func (r *timedRecorder) Write(data []byte) (int, error) {
	r.writes = append(r.writes, time.Since(r.start))
	return r.ResponseRecorder.Write(data)
}

func TestTokensFollowTheSchedule(t *testing.T) {
	const s = time.Second
	// Ten tokens, which take 2 s to read.
	prompt := `"prompt":"` + strings.Repeat("x", 38) + `"`
	for name, c := range map[string]struct {
		body  string
		fault mock.Fault
		want  []time.Duration
	}{
		"stream": {`{"stream":true,` + prompt + "}", mock.Fault{}, []time.Duration{0, 3 * s, 4 * s, 5 * s}},
		"plain":  {"{" + prompt + "}", mock.Fault{}, []time.Duration{5 * s}},
		"slow":   {"{" + prompt + "}", mock.Fault{Kind: mock.FaultSlow, Factor: 3}, []time.Duration{15 * s}},
	} {
		synctest.Test(t, func(t *testing.T) {
			server := mock.New(mock.Options{FirstToken: s, PrefillRate: 5, TokenInterval: s, Tokens: 3})
			server.SetFault(c.fault)
			w := newTimedRecorder()
			serve(t.Context(), server, w, c.body)
			if !slices.Equal(w.writes, c.want) {
				t.Errorf("%s wrote at %v, want %v", name, w.writes, c.want)
			}
		})
	}
}

func TestRequestsQueueInOrderAndOverflow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := mock.New(mock.Options{Slots: 1, Queue: 3, FirstToken: time.Second})
		var replies []*timedRecorder
		leaving, leave := context.WithCancel(t.Context())
		for _, ctx := range []context.Context{t.Context(), t.Context(), leaving, t.Context(), t.Context()} {
			w := newTimedRecorder()
			replies = append(replies, w)
			go serve(ctx, server, w, plainBody)
			synctest.Wait()
		}
		equal(t, "overflow's status", replies[4].Code, http.StatusServiceUnavailable)

		metrics := httptest.NewRecorder()
		server.ServeHTTP(metrics, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		for _, line := range []string{`vllm:num_requests_running{model_name="mock"} 1`, `vllm:num_requests_waiting{model_name="mock"} 3`} {
			equal(t, line, strings.Contains(metrics.Body.String(), line+"\n"), true)
		}

		leave()
		time.Sleep(time.Minute)
		synctest.Wait()
		equal(t, "answer times", [3]time.Duration{replies[0].writes[0], replies[1].writes[0], replies[3].writes[0]},
			[3]time.Duration{time.Second, 2 * time.Second, 3 * time.Second})
		equal(t, "stats", server.Stats(), mock.Stats{Requests: 5, Completed: 3, Cancelled: 1})
	})
}

func TestObserveSeesInferenceOnlyAndBeforeAuth(t *testing.T) {
	var seen []string
	server := mock.New(mock.Options{Key: key, Observe: func(_ *http.Request, body []byte) { seen = append(seen, string(body)) }})
	for _, path := range []string{"/models", "/health", "/metrics", "/fault"} {
		server.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil))
	}
	w := httptest.NewRecorder()
	serve(t.Context(), server, w, plainBody)
	equal(t, "status", w.Code, http.StatusUnauthorized)
	equal(t, "observed", strings.Join(seen, "|"), plainBody)
}

func TestBadRequests(t *testing.T) {
	b := start(t, mock.Options{})
	for _, c := range []struct{ path, body, text string }{
		{chatPath, `{"model":`, "not a JSON object"},
		{chatPath, `{"a":` + strings.Repeat("[", 20<<20), "not a JSON object"},
		{chatPath, `{"stream_options":{"include_usage":true}}`, "stream_options"},
		{"/messages", `{"max_tokens":0}`, "max_tokens"},
		{"/embeddings", `{}`, "input"},
		{"/embeddings", `{"input":[]}`, "input"},
		{"/embeddings", `{"input":"a","dimensions":1e12}`, "dimensions"},
		{"/embeddings", `{"input":"a","encoding_format":"hex"}`, "encoding_format"},
	} {
		b.expect(http.MethodPost, c.path, c.body, http.StatusBadRequest, c.text)
	}
	b.expect(http.MethodGet, chatPath, "", http.StatusMethodNotAllowed, "error")
	b.expect(http.MethodPost, "/images", plainBody, http.StatusNotFound, "error")
}

func TestLargePromptIsCounted(t *testing.T) {
	body := `{"messages":"` + strings.Repeat("x", 20<<20) + `","model":"last"}`
	start(t, mock.Options{}).expect(http.MethodPost, chatPath, body, http.StatusOK, `"prompt_tokens":5242880`)
}
