package xds

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"github.com/envoyproxy/go-control-plane/pkg/cache/types"
	cachev3 "github.com/envoyproxy/go-control-plane/pkg/cache/v3"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"tradewind/internal/config"
	"tradewind/internal/trust"
)

const (
	smallConfig = `
backends: {a: {url: "http://127.0.0.1:8000/v1"}}
models: {m: {targets: [{backend: a}]}}
`
	largeConfig = `
gateway: {region: paris, max_body: 1MiB, attempts: 5, extproc: ["extproc:9002"], tenant_header: {name: x-customer, from: [10.0.0.0/8]}}
regions: {paris: {scope: EUROPE, compliance: [gdpr]}, virginia: {scope: US}}
backends:
  a: {url: "https://a.example/v1", region: paris, api_key: {env: KEY_A, header: api-key}, query: {v: "1", w: "2"}, headers: {x-a: 1%, x-b: b}}
  b: {url: "http://[::1]:8000", region: virginia, endpoints: [chat, messages]}
models:
  m: {strategy: weighted, timeouts: {idle: 1m}, targets: [{backend: a, model: other, weight: 3}, {backend: b}]}
  "gpt-*": {targets: [{backend: b}]}
tenants:
  acme: {api_keys: [{env: KEY_ACME}], scope: EUROPE, compliance: [gdpr], models: [m, "*-mini"]}
  named: {models: [gpt-x]}
`
)

func parse(t *testing.T, text string) *config.Config {
	t.Helper()
	t.Setenv("KEY_A", "secret-a")
	t.Setenv("KEY_ACME", "secret-acme")
	cfg, err := config.Parse(filepath.Join(t.TempDir(), "tradewind.yaml"), []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func snapshotFor(t *testing.T, text string, v view) *cachev3.Snapshot {
	t.Helper()
	g, err := newGeneration(parse(t, text), nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	return snapshotOf(v, &Options{Credentials: trust.Credentials{Token: "token"}}, g, []*generation{g}, nil)
}

// ValidateAll stops at each packed message, so the test walks into those itself.
func TestEveryResourceIsValid(t *testing.T) {
	validate := func(path protopath.Values) error {
		if message, isMessage := path.Index(-1).Value.Interface().(protoreflect.Message); isMessage {
			if checked, hasRules := message.Interface().(interface{ ValidateAll() error }); hasRules {
				return checked.ValidateAll()
			}
		}
		return nil
	}
	for _, text := range []string{smallConfig, largeConfig} {
		for _, v := range []view{{}, {edge: true, mutualTLS: true}} {
			for _, kind := range snapshotFor(t, text, v).Resources {
				for name, item := range kind.Items {
					if err := protorange.Range(item.Resource.ProtoReflect(), validate); err != nil {
						t.Errorf("%s for %+v: %v", name, v, err)
					}
				}
			}
		}
	}
}

func TestSameConfigGivesSameVersions(t *testing.T) {
	first := snapshotFor(t, largeConfig, view{})
	for range 10 {
		for kind, again := range snapshotFor(t, largeConfig, view{}).Resources {
			if again.Version != first.Resources[kind].Version {
				t.Fatalf("one of %v changed", slices.Collect(maps.Keys(again.Items)))
			}
		}
	}
}

func TestListenersOutliveEdits(t *testing.T) {
	for _, v := range []view{{}, {edge: true}} {
		small, large := snapshotFor(t, smallConfig, v).Resources, snapshotFor(t, largeConfig, v).Resources
		if small[types.Listener].Version != large[types.Listener].Version || small[types.Route].Version == large[types.Route].Version {
			t.Errorf("for %+v, tenants, models, limits and backends must change the routes and leave the listeners", v)
		}
	}
}

// An Envoy may take an edit's routes and refuse its listener, or take them a moment apart.
func TestListenerBeyondLoopbackNeverGetsKeylessRoutes(t *testing.T) {
	exposed := snapshotFor(t, strings.Replace(largeConfig, "gateway: {", `gateway: {listen: ":8080", `, 1), view{}).Resources
	var manager hcmv3.HttpConnectionManager
	front := exposed[types.Listener].Items[frontStage].Resource.(*listenerv3.Listener)
	if err := front.GetFilterChains()[0].GetFilters()[0].GetTypedConfig().UnmarshalTo(&manager); err != nil {
		t.Fatal(err)
	}
	name := manager.GetRds().GetRouteConfigName()
	_, own := exposed[types.Route].Items[name]
	_, keyless := snapshotFor(t, smallConfig, view{}).Resources[types.Route].Items[name]
	if !own || keyless {
		t.Errorf("the routes %q are served with tenants: %t, and without: %t", name, own, keyless)
	}
}
