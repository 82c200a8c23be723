package e2e

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"tradewind/internal/llm"
	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

// startWithAuthorityFiles starts a gateway whose backends a and b trust the files that config is given.
// Envoy accepts good.pem and refuses bad.pem.
func startWithAuthorityFiles(t *testing.T, fileA, fileB string) (g *rig.Gateway, config func(fileA, fileB string) string) {
	authority, front := rig.NewAuthority(t), rig.StartTLSFront(t)
	backend := rig.StartMock(t, mock.Options{})
	front.Serve("", authority.Issue("127.0.0.1"), backend)
	config = func(fileA, fileB string) string {
		return fmt.Sprintf(`
backends:
  a: {url: "https://127.0.0.1:%[1]s/v1", egress: {ca_file: %[2]s}}
  b: {url: "https://127.0.0.1:%[1]s/v1", egress: {ca_file: %[3]s}}
  plain: {url: %[4]q}
models:
  m: {targets: [{backend: a}]}
  any: {strategy: ordered, targets: [{backend: a}, {backend: b}, {backend: plain}]}`, front.Port, fileA, fileB, backend.URL)
	}
	files := map[string]string{"good.pem": authority.PEM, "bad.pem": authority.PEMThatEnvoyRefuses()}
	return rig.Start(t, rig.Options{Config: config(fileA, fileB), Files: files}), config
}

func expectRejectionShown(t *testing.T, g *rig.Gateway, kind, reason string) {
	t.Helper()
	if envoys := statusOf(t, g).Envoys; len(envoys) != 1 || !strings.Contains(envoys[0].Rejected[kind], reason) {
		t.Errorf("want one Envoy that rejected a %s for %q, got %+v", kind, reason, envoys)
	}
}

func expectClustersRejected(t *testing.T, g *rig.Gateway, times int) {
	t.Helper()
	if got := g.Envoy.Stat(`^cluster_manager\.cds\.update_rejected$`); got != times {
		t.Errorf("Envoy rejected clusters %d times, want %d", got, times)
	}
}

func TestEditThatEnvoyRejectsIsSentOnceAndRolledBack(t *testing.T) {
	t.Parallel()
	g, config := startWithAuthorityFiles(t, "good.pem", "good.pem")
	records, stop := g.Metric("tradewind_records_total"), keepCalling(t, g.Client)

	g.WriteConfig(strings.Replace(config("bad.pem", "good.pem"), "any:", "renamed:", 1))
	awaitConfigError(t, g, "rejected")
	// Envoy's health checks mark the time in which xds would look at the files again.
	checks := func() int { return g.Envoy.Stat(`^cluster\.tradewind_extproc\.health_check\.attempt$`) }
	before := checks()
	rig.Eventually(t, "two more health checks have run", func() bool { return checks() >= before+2 })
	stop()
	expectClustersRejected(t, g, 1)
	expectRejectionShown(t, g, "Cluster", "tradewind_a_")
	rig.Expect(t, g.Chat("any"), http.StatusOK, "a")
	if got := g.Metric("tradewind_records_total"); got != records {
		t.Errorf("the rejected edit sent the extproc %v records", got-records)
	}

	g.WriteConfig(config("good.pem", "good.pem"))
	rig.Eventually(t, "the status is clean", func() bool {
		status := statusOf(t, g)
		return status.ConfigError == "" && len(status.Envoys[0].Rejected) == 0
	})
}

func TestClustersRejectedFromTheStartAreNeverPicked(t *testing.T) {
	t.Parallel()
	g, config := startWithAuthorityFiles(t, "bad.pem", "bad.pem")
	rig.Eventually(t, "the extproc knows of the rejection", func() bool { return g.Metric("tradewind_records_total") > 1 })
	expectServedAtOnce := func(backend string) {
		t.Helper()
		if reply := g.Chat("any"); reply.Backend() != backend || reply.Attempts() != 1 {
			t.Errorf("want the first attempt to go to %s, got %v", backend, reply)
		}
	}
	expectServedAtOnce("plain")
	expectRefusal(t, g.Chat("m"), http.StatusServiceUnavailable, llm.CodeNoBackend, "Envoy refused")
	expectRejectionShown(t, g, "Cluster", "tradewind_a_")
	expectClustersRejected(t, g, 1)

	// What is still wrong must not block the repair of something else.
	g.Reconfigure(config("bad.pem", "good.pem"))
	expectServedAtOnce("b")

	g.KillExtprocs()
	rig.Expect(t, g.Chat("any"), http.StatusOK, "b")
	expectRefusal(t, g.Chat("m"), http.StatusServiceUnavailable, llm.CodeBackendFailed, "Envoy")
	expectClustersRejected(t, g, 2)
}

func TestMoveToATakenPortIsRolledBack(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", testbed.FreeAddr(t))
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	config := inOrder("", rig.StartMock(t, mock.Options{}))
	g := rig.Start(t, rig.Options{Config: config})
	moved := config + fmt.Sprintf("gateway: {listen: %q}", taken.Addr())

	g.WriteConfig(moved)
	awaitConfigError(t, g, "Address already in use")
	expectRejectionShown(t, g, "Listener", "Address already in use")
	rig.Expect(t, g.Chat("m"), http.StatusOK, "a")

	// Saving the file again, unchanged, is a new try.
	_ = taken.Close()
	g.Reconfigure(moved)
	client := rig.NewClient(t, "http://"+taken.Addr().String())
	rig.Eventually(t, "the new port is served", func() bool { return client.Chat("m").Status == http.StatusOK })
}
