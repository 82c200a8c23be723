// Package mock is a stand-in LLM backend with slots, a queue, lifelike timing and faults.
package mock

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"tradewind/internal/llm"
)

// DefaultTokens is the length of an answer when Options does not say.
const DefaultTokens = 20

// Options describes a backend. The zero value answers at once, to anyone, without limit.
type Options struct {
	// Name is the first word of every answer.
	Name string
	// Model is the one that its list has, or else Name. It answers to any.
	Model string
	// Key, if set, is required as a Bearer token, x-api-key or api-key.
	Key string
	// Slots is how many requests run at once; the rest wait in order of arrival, and past Queue get 503.
	// Zero is unlimited for both.
	Slots, Queue int
	// FirstToken is the fixed part of prefill.
	FirstToken time.Duration
	// PrefillRate is in prompt tokens a second; zero is instant.
	PrefillRate float64
	// SerialPrefill reads one prompt at a time, as a GPU does, so that a prompt waits for those before it.
	SerialPrefill bool
	TokenInterval time.Duration
	// Tokens is the length of an answer, unless the request allows fewer.
	Tokens int
	// Observe, if set, is called for each inference request, before auth and faults. It may keep the body.
	Observe func(r *http.Request, body []byte)
}

// Stats counts inference requests. One that was refused or broken by a fault is neither completed nor cancelled.
type Stats struct {
	Requests  int
	Completed int
	// Cancelled counts the requests whose client left first.
	Cancelled int
	Running   int
	Waiting   int
}

// Server is an http.Handler.
type Server struct {
	options Options
	slots   slots
	prefill prefillQueue
	fault   atomic.Pointer[activeFault]

	requests, completed, cancelled, hanging atomic.Int64
}

// New returns a healthy backend.
func New(o Options) *Server {
	o.Name = cmp.Or(o.Name, "mock")
	if o.Tokens <= 0 {
		o.Tokens = DefaultTokens
	}
	s := &Server{options: o, slots: slots{size: o.Slots, queueSize: o.Queue}}
	s.SetFault(Fault{})
	return s
}

// Stats returns the counts so far. A request is counted before its client sees the end of the reply.
func (s *Server) Stats() Stats {
	running, waiting := s.slots.load()
	return Stats{
		Requests:  int(s.requests.Load()),
		Completed: int(s.completed.Load()),
		Cancelled: int(s.cancelled.Load()),
		Running:   running + int(s.hanging.Load()),
		Waiting:   waiting,
	}
}

// ServeHTTP routes by the end of the path, so that the mock can stand in for a provider with any base path.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := r.URL.Path
	// Chat comes before Completions, whose suffix it shares.
	for endpoint := range llm.NumEndpoints {
		if strings.HasSuffix(path, endpoint.Suffix()) {
			if allow(w, r, http.MethodPost) {
				s.serveInference(w, r, endpoint)
			}
			return
		}
	}
	var page http.HandlerFunc
	switch path[strings.LastIndex(path, "/")+1:] {
	case "fault":
		s.serveFault(w, r)
		return
	case "models":
		page = s.serveModels
	case "metrics":
		page = s.serveMetrics
	case "health":
		page = serveHealth
	default:
		apiError{status: http.StatusNotFound, message: "Nothing is served at " + path + "."}.send(w, llm.OpenAI)
		return
	}
	if allow(w, r, http.MethodGet, http.MethodHead) {
		page(w, r)
	}
}

// allow answers 405 unless the request has one of the methods.
func allow(w http.ResponseWriter, r *http.Request, methods ...string) bool {
	if slices.Contains(methods, r.Method) {
		return true
	}
	w.Header().Set("Allow", strings.Join(methods, ", "))
	apiError{status: http.StatusMethodNotAllowed}.send(w, llm.OpenAI)
	return false
}

func (s *Server) authorized(r *http.Request) bool {
	return s.options.Key == "" || slices.Contains(presentedKeys(r), s.options.Key)
}

func presentedKeys(r *http.Request) []string {
	keys := slices.Concat(r.Header.Values("X-Api-Key"), r.Header.Values("Api-Key"))
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		keys = append(keys, token)
	}
	return keys
}

func (s *Server) serveModels(w http.ResponseWriter, r *http.Request) {
	if !s.authorized(r) {
		errorFor(http.StatusUnauthorized, r).send(w, llm.OpenAI)
		return
	}
	// One body has the fields that either SDK reads.
	sendJSON(w, http.StatusOK, fmt.Appendf(nil,
		`{"object":"list","data":[{"id":%[1]s,"object":"model","created":0,"owned_by":"tradewind","type":"model",`+
			`"display_name":%[1]s,"created_at":"1970-01-01T00:00:00Z"}],"has_more":false,"first_id":%[1]s,"last_id":%[1]s}`,
		quote(cmp.Or(s.options.Model, s.options.Name))))
}

func serveHealth(w http.ResponseWriter, _ *http.Request) {
	sendJSON(w, http.StatusOK, []byte(`{"status":"ok"}`))
}

func (s *Server) serveMetrics(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	metric := func(name, kind string, value float64) {
		fmt.Fprintf(w, "# TYPE vllm:%[1]s %[2]s\nvllm:%[1]s{model_name=%[3]q} %[4]g\n", name, kind, s.options.Name, value)
	}
	stats := s.Stats()
	cacheUsage := 0.0
	if s.options.Slots > 0 {
		cacheUsage = min(1, float64(stats.Running)/float64(s.options.Slots))
	}
	metric("num_requests_running", "gauge", float64(stats.Running))
	metric("num_requests_waiting", "gauge", float64(stats.Waiting))
	metric("kv_cache_usage_perc", "gauge", cacheUsage)
	metric("request_success_total", "counter", float64(stats.Completed))
}
