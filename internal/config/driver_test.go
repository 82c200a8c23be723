package config

import (
	"net/netip"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func parseDriver(path, driver string) (Driver, error) {
	cfg, err := Parse(path, []byte(`
deployments: {oss: {replicas: 1, accelerators: {H100: 8}}}
models: {m: {targets: [{deployment: oss}]}}
pools: {p: {region: r, accelerator: H100, gpus: 8, price_per_gpu_hour: 1, `+driver+`}}`))
	if err != nil {
		return Driver{}, err
	}
	return cfg.Pools["p"].Driver, nil
}

func TestDriverForms(t *testing.T) {
	folder := t.TempDir()
	for text, want := range map[string]Driver{
		"":                   {},
		"driver: Manual":     {},
		"driver: kubernetes": {Kubernetes: &KubernetesDriver{Workload: "{deployment}", Port: 8000, Address: "pod"}},
		`driver: {kubernetes: {kubeconfig: k, workload: "vllm-{deployment}", address: Node}}`: {
			Kubernetes: &KubernetesDriver{Kubeconfig: filepath.Join(folder, "k"), Workload: "vllm-{deployment}", Port: 8000, Address: "node"},
		},
		"driver: {command: {start: up -d, stop: [down, a b]}}": {
			Command: &CommandDriver{Start: []string{"/bin/sh", "-c", "up -d"}, Stop: []string{"down", "a b"}, Folder: folder},
		},
		`driver: {endpoints: {oss: "http://GPU-1:8000/"}}`: {Endpoints: map[string][]string{"oss": {"gpu-1:8000"}}},
	} {
		want.Health, want.ReadyTimeout, want.LostAfter, want.DrainTimeout = "/health", 20*time.Minute, time.Minute, 30*time.Minute
		if got, err := parseDriver(filepath.Join(folder, "tradewind.yaml"), text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v and error %v", text, got, err)
		}
	}
}

func TestDriverMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"kubernets":                                        "did you mean kubernetes",
		"command":                                          "needs its commands",
		"{command: {start: up}}":                           "stop is missing",
		"{command: {start: [], stop: x}}":                  "start: is empty",
		"{kubernetes: {}, endpoints: {}}":                  "a pool has one driver",
		"{kubernetes: {workload: Big_One}}":                "lower-case",
		"{health: health}":                                 "a path such as /health",
		"{endpoints: {os: a.test:1}}":                      "unknown deployment",
		"{endpoints: {oss: [a.test:1, http://a.test/v1]}}": "endpoints.oss[1]: expected host:port",
		`{endpoints: {oss: "0.0.0.0:8000"}}`:               "one that Envoy can reach",
	} {
		if _, err := parseDriver("tradewind.yaml", "driver: "+text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestAReplicaAddressHasOneSpelling(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`(http://)?([a-cA-C.]{1,4}|\[(::FFFF:)?[0-9]{1,3}\.0\.0\.[01]\]|\[F[CEF][08]0::1\]|.):0?[0-9]{0,5}/?`).Draw(t, "text")
		address, err := ParseReplicaAddress(text)
		if err != nil {
			return
		}
		if again, err := ParseReplicaAddress(address); err != nil || again != address {
			t.Fatalf("%q became %q, and then %q (error %v)", text, address, again, err)
		}
		if ip, _ := netip.ParseAddrPort(address); ip.Addr().IsLinkLocalUnicast() || ip.Addr().IsMulticast() || ip.Addr().Is4In6() {
			t.Fatalf("%q was taken as %q", text, address)
		}
	})
}
