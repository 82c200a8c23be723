package config

import (
	"errors"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"tradewind/internal/llm"
	"tradewind/internal/placement"
	"tradewind/internal/routing"
)

const (
	oneBackend = "backends: {a: {url: 'http://a/v1'}}\n"
	oneModel   = "models: {m: {targets: [{backend: a}]}}\n"
	minimal    = oneBackend + oneModel
)

func setKeys(t *testing.T) {
	t.Setenv("ADMIN_TOKEN", "admin-token")
	t.Setenv("PROVIDER_KEY", "provider-key")
	t.Setenv("ACME_KEY", "acme-key")
}

func mustParse(t *testing.T, text string) *Config {
	t.Helper()
	config, err := Parse("t.yaml", []byte(text))
	if err != nil {
		t.Fatalf("refused:\n%v", err)
	}
	return config
}

func problemsOf(t *testing.T, err error) *Problems {
	t.Helper()
	problems, ok := errors.AsType[*Problems](err)
	if !ok {
		t.Fatalf("error = %v, want *Problems", err)
	}
	return problems
}

func mustURL(text string) *url.URL { return must(url.Parse(text)) }

func assertEqual(t *testing.T, want, got any) {
	t.Helper()
	options := []cmp.Option{cmpopts.EquateComparable(netip.AddrPort{}, netip.Prefix{}), cmpopts.IgnoreFields(Config{}, "Files", "StateDir")}
	if diff := cmp.Diff(want, got, options...); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestDefaults(t *testing.T) {
	assertEqual(t, &Config{
		Fleet:     "default",
		Prices:    Prices{Every: 5 * time.Minute},
		Placement: Placement{Weights: placement.DefaultWeights},
		Gateway:   Gateway{Listen: netip.MustParseAddrPort("127.0.0.1:8080"), MaxBody: 32 << 20, Attempts: 3, Extproc: []string{"127.0.0.1:9002"}},
		Admin:     Admin{Listen: netip.MustParseAddrPort("127.0.0.1:9090")},
		Backends: map[string]Backend{"a": {
			URL: mustURL("http://a/v1"), KeyHeader: "authorization", Endpoints: llm.AllEndpoints, StreamUsage: true,
			Probe: Probe{Health: true, Metrics: mustURL("http://a/metrics")},
		}},
		Models: map[string]Model{"m": {
			Strategy: routing.Adaptive, Tuning: routing.DefaultTuning, SLO: routing.DefaultSLO, Timeouts: routing.DefaultTimeouts,
			Targets: []Target{{Backend: "a", Weight: 1}},
		}},
	}, mustParse(t, minimal))
}

func TestLoadFullConfig(t *testing.T) {
	setKeys(t)
	got, err := Load("testdata/full.yaml")
	if err != nil {
		t.Fatal(err)
	}
	assertEqual(t, &Config{
		Fleet:     "prod",
		Prices:    Prices{Every: 5 * time.Minute},
		Placement: Placement{Weights: placement.DefaultWeights},
		Gateway: Gateway{
			Listen: netip.MustParseAddrPort("0.0.0.0:8443"), Region: "eu-frankfurt", MaxBody: 8 << 20, Attempts: 4,
			Extproc: []string{"extproc-a:9002", "extproc-b:9002"},
			TenantHeader: &TenantHeader{
				Name: "x-tenant", From: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("192.0.2.7/32")},
			},
		},
		Admin: Admin{Listen: netip.MustParseAddrPort("127.0.0.1:9191"), Token: "admin-token"},
		Redis: "redis://127.0.0.1:6379/2",
		Regions: map[string]Region{
			"us-virginia":  {Scope: "US", Extproc: []string{"unix:/run/tradewind.sock", "[::1]:9002"}},
			"eu-frankfurt": {Scope: "EUROPE", Compliance: []string{"gdpr", "iso27001"}},
		},
		Backends: map[string]Backend{
			"azure": {
				URL: mustURL("https://example.openai.azure.com/openai/deployments/oss"), Region: "us-virginia",
				APIKey: "provider-key", KeyHeader: "api-key", Endpoints: llm.AllEndpoints,
				Query: map[string]string{"api-version": "2024-10-21"}, Probe: Probe{Inference: 30 * time.Second},
			},
			"anthropic": {
				URL: mustURL("https://api.anthropic.com/v1"), APIKey: "provider-key", KeyHeader: "x-api-key",
				Endpoints: llm.EndpointSet(0).With(llm.Messages).With(llm.CountTokens),
				Headers:   map[string]string{"anthropic-version": "2023-06-01"}, StreamUsage: true, Probe: Probe{Health: true},
			},
			"own": {
				URL: mustURL("http://vllm:8000/v1"), Region: "eu-frankfurt", KeyHeader: "authorization", Endpoints: llm.AllEndpoints,
				StreamUsage: true, Probe: Probe{Health: true, Inference: 2 * time.Minute, Metrics: mustURL("http://vllm:8000/metrics")},
			},
		},
		Models: map[string]Model{
			"gpt-oss-120b": {
				Strategy: routing.Argmin,
				Tuning:   routing.Tuning{Price: 0.7, Latency: 0.4, Reliability: 0.2, MinAvailability: 0.95, AllowedMisses: routing.DefaultTuning.AllowedMisses},
				SLO:      routing.SLO{FirstToken: time.Second, Total: 30 * time.Second},
				Timeouts: routing.Timeouts{FirstToken: 10 * time.Second, Idle: 90 * time.Second, Total: time.Hour},
				Targets: []Target{
					{Backend: "azure", Model: "oss", Tariff: Tariff{Rates: Rates{Input: new(0.15), Output: new(0.6), Request: new(0.001)}}, Weight: 1500},
					{Backend: "own", Tariff: Tariff{Rates: Rates{Input: new(0.0), Output: new(0.0)}}, Weight: 1},
				},
			},
			"claude-*": {
				Strategy: routing.Adaptive, Tuning: routing.DefaultTuning, SLO: routing.DefaultSLO, Timeouts: routing.DefaultTimeouts,
				Targets: []Target{{Backend: "anthropic", Weight: 1}},
			},
		},
		Tenants: map[string]Tenant{
			"acme": {APIKeys: []Secret{"acme-key"}, Scope: "EUROPE", Compliance: []string{"gdpr"}, Models: []routing.Pattern{"gpt-oss-*"}, Priority: routing.Normal},
			"lab":  {Scope: routing.Global, AnyGateway: true, Priority: routing.Normal},
		},
	}, got)
}

func TestMissingConfigFileCanBeWatched(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tradewind.yaml")
	_, err := Load(path)
	assertEqual(t, []string{path}, problemsOf(t, err).Files)
	if !strings.Contains(err.Error(), "tradewind init") {
		t.Errorf("error %q does not say how to start", err)
	}
}

func TestFileSizeLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tradewind.yaml")
	data := []byte(minimal + strings.Repeat("\n", maxFileSize))
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	_, loadErr := Load(path)
	_, parseErr := Parse(path, data)
	for _, err := range []error{loadErr, parseErr} {
		if !strings.Contains(problemsOf(t, err).Error(), "larger than 16 MiB") {
			t.Errorf("error = %v, want the size limit", err)
		}
	}
}
