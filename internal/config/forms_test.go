package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"tradewind/internal/routing"
)

func withBackend(fields string) string { return "backends: {a: {" + fields + "}}\n" + oneModel }
func withModel(fields string) string {
	return oneBackend + "models: {m: {targets: [{backend: a}], " + fields + "}}\n"
}
func withTarget(fields string) string {
	return oneBackend + "models: {m: {targets: [{backend: a, " + fields + "}]}}\n"
}

func TestSpellingsMeanTheSame(t *testing.T) {
	const url = "url: 'http://a/v1', "
	for name, texts := range map[string][]string{
		"encodings": {
			minimal, "\uFEFF" + minimal, strings.ReplaceAll(minimal, "\n", "\r\n"), "---\n" + minimal + "---\n",
			must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(minimal)),
		},
		"sizes and field names": {
			minimal + "gateway: {max_body: 2000000}", minimal + "Gateway: {max-body: 2 MB}", minimal + "GATEWAY: {maxBody: 2000kb}",
		},
		"loopback": {minimal, minimal + "gateway: {listen: 'LOCALHOST:8080'}", minimal + "gateway:\nadmin: {}"},
		"lists":    {withBackend(url + "endpoints: [messages, count_tokens]"), withBackend(url + "endpoints: Messages")},
		"booleans": {withBackend(url + "stream_usage: false"), withBackend(url + "stream_usage: No"), withBackend(url + "stream_usage: 'OFF'")},
		"URLs":     {minimal, withBackend("url: 'HTTP://A/v1//'"), withBackend(url + "probe: {metrics: true}")},
		"metrics":  {withBackend(url + "probe: {metrics: /m}"), withBackend(url + "probe: {metrics: 'http://a/m'}")},
		"durations": {
			withModel("timeouts: {idle: 90s}"), withModel("timeouts: {idle: 1.5 min}"), withModel("timeouts: {idle: 1 Minute 30 s}"),
		},
		"prices": {withTarget("price: {input: 0.15}"), withTarget("price: {input: $0.15}"), withTarget("price: {input: '1.5e-1'}")},
		"anchors": {
			withBackend(url + "stream_usage: false, region: r"),
			"x-a: &a {url: 'http://a/v1', Region: other}\nX-b: &b {url: 'http://b', stream_usage: no}\n" + withBackend("region: r, <<: [*a, *b]"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, text := range texts[1:] {
				assertEqual(t, mustParse(t, texts[0]), mustParse(t, text))
			}
		})
	}
}

func TestUndeclaredRegionsAreGlobal(t *testing.T) {
	config := mustParse(t, withBackend("url: 'http://a', region: eu")+"gateway: {region: home}")
	assertEqual(t, map[string]Region{"eu": {Scope: routing.Global}, "home": {Scope: routing.Global}}, config.Regions)
}

func TestDefaultsGiveWayToWhatIsWritten(t *testing.T) {
	model := mustParse(t, withModel("slo: {total: 1s}, timeouts: {first_token: 10m}")).Models["m"]
	assertEqual(t, routing.SLO{Total: time.Second}, model.SLO)
	assertEqual(t, routing.Timeouts{FirstToken: 10 * time.Minute, Idle: 10 * time.Minute, Total: 30 * time.Minute}, model.Timeouts)
}

func TestMetricsLocation(t *testing.T) {
	for fields, want := range map[string]string{
		"url: 'https://a/v1'":                                        "<nil>",
		"url: 'http://a/v1', probe: {metrics: false}":                "<nil>",
		"url: 'https://a:8443/v1', probe: {metrics: true}":           "https://a:8443/metrics",
		"url: 'https://a/v1', probe: {metrics: 'http://a:9400/own'}": "http://a:9400/own",
	} {
		assertEqual(t, want, fmt.Sprint(mustParse(t, withBackend(fields)).Backends["a"].Probe.Metrics))
	}
}

func TestPricesAreNeededOnlyWhereCompared(t *testing.T) {
	config := mustParse(t, `
backends:
  a: {url: "https://a/openai/deployments/embeddings", endpoints: embeddings}
  b: {url: "http://b", endpoints: embeddings}
models:
  priced: {targets: [{backend: a, price: {input: 0.02}}, {backend: b, price: {input: 0}}]}
  listed: {strategy: ordered, targets: [{backend: a}, {backend: b, weight: 0}]}`)
	price, _ := config.Models["priced"].Targets[0].Tariff.Resolve()
	assertEqual(t, routing.Price{Input: 0.02, Cached: 0.02, CacheWrite: 0.02}, price)
}

func TestTenantModelsMustOverlapAModel(t *testing.T) {
	for _, test := range []struct {
		tenant, model string
		served        bool
	}{
		{"gpt-4", "gpt-4", true},
		{"gpt-4", "gpt-*", true},
		{"gpt-*", "gpt-4", true},
		{"gpt-4*", "gpt-*", true},
		{"*-mini", "gpt-*", true},
		{"*oss*", "gpt-*", true},
		{"gpt-4", "gpt-5", false},
		{"llama", "gpt-*", false},
		{"llama-*", "gpt-*", false},
		{"*-mini", "*-nano", false},
	} {
		text := fmt.Sprintf("%sgateway: {tenant_header: x-t}\nmodels: {%q: {targets: {backend: a}}}\ntenants: {t: {models: %q}}", oneBackend, test.model, test.tenant)
		if _, err := Parse("t.yaml", []byte(text)); (err == nil) != test.served {
			t.Errorf("%+v: error = %v", test, err)
		}
	}
}

func TestStateDirStartsFromTheConfigsFolder(t *testing.T) {
	for field, want := range map[string]string{"": "/etc/tw/tradewind-state", "state_dir: ../s": "/etc/s", "state_dir: /var/s": "/var/s"} {
		config, err := Parse("/etc/tw/t.yaml", []byte(withModel("")+"\n"+field))
		if err != nil {
			t.Fatal(err)
		}
		assertEqual(t, want, config.StateDir)
	}
}

func TestTogetherIsNotAskedForUsage(t *testing.T) {
	for fields, want := range map[string]bool{
		"url: 'https://api.together.ai/v1'": false, "url: 'https://api.together.ai/v1', stream_usage: true": true, "url: 'https://a/v1'": true,
	} {
		config := mustParse(t, "backends: {a: {"+fields+"}}\nmodels: {m: {targets: [{backend: a}]}}")
		assertEqual(t, want, config.Backends["a"].StreamUsage)
	}
}
