package collector

import (
	"encoding/pem"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"tradewind/internal/config"
	"tradewind/internal/testbed"
)

func TestHealthProblems(t *testing.T) {
	elsewhere, visitors := serve(t, answering(http.StatusOK, ""))
	backends := map[string]config.Backend{"refused": backendAt("http://" + testbed.FreeAddr(t))}
	backends["unauthorized"], _ = serve(t, answering(http.StatusUnauthorized, key))
	backends["redirecting"], _ = serve(t, http.RedirectHandler(elsewhere.URL.String(), http.StatusTemporaryRedirect))
	backends["broken"], _ = serve(t, answering(http.StatusBadGateway, key))
	backends["babbling"], _ = serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = conn.Write([]byte(key + "\r\n\r\n"))
	}))
	r := newRig(t, backends)
	r.start("one")

	for name, problem := range map[string]string{
		"unauthorized": "", "redirecting": "", "broken": "status 502", "refused": "connection refused", "babbling": "the connection failed",
	} {
		r.awaitHealth(name, problem)
	}
	equal(t, "redirects followed", len(visitors.calls("")), 0)
	equal(t, "keys in the log", r.logged(key), 0)
	r.wantMetric(`tradewind_probe_backend_up{backend="broken",holder="one"} 0`)
	r.wantMetric(`tradewind_probe_backend_up{backend="unauthorized",holder="one"} 1`)
}

func TestHealthTimesOut(t *testing.T) {
	backend, _ := serve(t, http.HandlerFunc(hanging))
	r := newRig(t, map[string]config.Backend{"a": backend})
	r.timing.healthTimeout = beat
	r.start("one")
	r.awaitHealth("a", "timed out")
}

func TestDownTakesTwoFailuresRunningAndIsLoggedOnce(t *testing.T) {
	var probes atomic.Int32
	var dead atomic.Bool
	backend, seen := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if everyOther := probes.Add(1)%2 == 1; everyOther || dead.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	backend.Probe.Metrics = nil
	r := newRig(t, map[string]config.Backend{"a": backend})
	r.start("one")
	seen.awaitHealthProbes(t)
	equal(t, "downs after single failures", r.logged("is down"), 0)

	dead.Store(true)
	r.awaitHealth("a", "status 500")
	seen.awaitHealthProbes(t)
	dead.Store(false)
	r.awaitHealth("a", "")
	equal(t, "downs and ups", [2]int{r.logged("is down"), r.logged("is up again")}, [2]int{1, 1})
}

func TestHealthProbeCarriesTheBackendsSettings(t *testing.T) {
	backend, seen := serve(t, answering(http.StatusOK, ""))
	backend.KeyHeader = "x-api-key"
	backend.Headers = map[string]string{"x-team": "blue"}
	backend.Query = map[string]string{"api-version": "1"}
	r := newRig(t, map[string]config.Backend{"a": backend})
	r.start("one")
	r.awaitHealth("a", "")

	probe := seen.calls("GET /v1/models")[0]
	equal(t, "query", probe.URL.RawQuery, "api-version=1")
	for name, want := range map[string]string{"x-api-key": key, "anthropic-version": "2023-06-01", "x-team": "blue", "authorization": ""} {
		equal(t, name, probe.Header.Get(name), want)
	}
}

func TestTLSFollowsTheConfig(t *testing.T) {
	const unknown = "the TLS certificate is from an unknown authority"
	plain, scrapes := serve(t, http.NotFoundHandler())
	server := httptest.NewUnstartedServer(answering(http.StatusOK, ""))
	server.Config.ErrorLog = log.New(t.Output(), "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})

	shared, own, other := backendAt(server.URL), backendAt(server.URL), backendAt(server.URL)
	misnamed := backendAt(strings.Replace(server.URL, "127.0.0.1", "localhost", 1))
	own.Egress.CA, misnamed.Egress.CA, other.Egress.CA = ca, ca, []byte("another authority")
	own.Probe.Metrics = plain.Probe.Metrics
	r := newRig(t, map[string]config.Backend{"shared": shared, "own": own, "other": other, "misnamed": misnamed})
	r.start("one")
	r.awaitHealth("own", "")
	r.awaitHealth("shared", unknown)
	r.awaitHealth("misnamed", "the TLS certificate is for another name")

	withCA := *r.config.Load()
	withCA.Egress.CA = ca
	r.config.Store(&withCA)
	r.awaitHealth("shared", "")
	r.awaitHealth("other", unknown)

	eventually(t, "a scrape", func() bool { return len(scrapes.calls("")) > 0 })
	equal(t, "key sent in the clear", scrapes.calls("")[0].Header.Get("Authorization"), "")
}
