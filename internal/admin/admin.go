// Package admin is the operator's HTTP endpoint: health, metrics and the API, with a client for it.
package admin

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"tradewind/internal/dashboard"
	"tradewind/internal/trust"
)

// Options say what one process shows.
type Options struct {
	// Token is asked for on each request, so that it can change. Empty means none.
	Token   func() string
	Healthy func() bool
	Metrics prometheus.Gatherer
	// Calls is empty in a process that has no config.
	Calls []Call
}

// NewRegistry returns a registry that has the process's own metrics.
func NewRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

// DemoCall is the name of the call that only the demo has.
const DemoCall = "demo"

// Handler serves /healthz and the dashboard's files, which hold no data, to anyone,
// and the rest to those who have the token.
func Handler(o Options) http.Handler {
	private := http.NewServeMux()
	private.Handle("GET /metrics", promhttp.HandlerFor(o.Metrics, promhttp.HandlerOpts{}))
	private.HandleFunc("GET /debug/pprof/", pprof.Index)
	private.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	private.Handle(apiPrefix, api(o.Calls))

	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if o.Healthy() {
			writeJSON(w, http.StatusOK, map[string]string{"status": "ok"})
		} else {
			writeError(w, http.StatusServiceUnavailable, "not ready to serve")
		}
	})
	if len(o.Calls) > 0 {
		dashboard.Register(mux, slices.ContainsFunc(o.Calls, func(call Call) bool { return call.name == DemoCall }))
	}
	mux.Handle("/", guard(o.Token, private))
	return mux
}

func guard(token func() string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch want := token(); {
		case want != "" && !trust.Bears(r.Header.Get("Authorization"), want):
			writeError(w, http.StatusUnauthorized, "the admin token is missing or wrong")
		case want == "" && !isLocal(r):
			writeError(w, http.StatusForbidden, "without an admin token, only loopback is served")
		case isCrossSite(r):
			writeError(w, http.StatusForbidden, "a page from another site may not call this API")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// isLocal checks the Host too, because a web page can rebind its own name to loopback.
func isLocal(r *http.Request) bool {
	host, _, err := net.SplitHostPort(r.Host)
	if err != nil {
		host = strings.Trim(r.Host, "[]")
	}
	address, _ := netip.ParseAddr(host)
	return (host == "localhost" || address.IsLoopback()) && trust.IsLoopback(r.RemoteAddr)
}

func writeError(w http.ResponseWriter, status int, message string) {
	writeJSON(w, status, Refusal{Message: message})
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(value) // It fails only when the caller has gone.
}
