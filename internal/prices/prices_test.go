package prices_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"

	"tradewind/internal/config"
	"tradewind/internal/prices"
	"tradewind/internal/routing"
	"tradewind/xds"
)

func writeFiles(t *testing.T, files map[string]string) (folder string) {
	t.Helper()
	folder = t.TempDir()
	for name, content := range files {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func load(t *testing.T, text, priceFile string) (*config.Config, error) {
	t.Helper()
	return config.Load(filepath.Join(writeFiles(t, map[string]string{"t.yaml": text, "prices.yaml": priceFile}), "t.yaml"))
}

const layered = `
backends: {a: {url: "http://a/v1", region: there}}
prices: {file: prices.yaml}
models: {m: {targets: [{backend: a, model: their/m, price: {input: 9, output: 9, request: 0.5, transfer: 0.02}}]}}`

func TestListsOverrideFieldByFieldAndHoursFollowTheClock(t *testing.T) {
	cfg, err := load(t, layered, "a: {their/m: {input: 2, output: 4, hours: [{utc: 22:30-06:00, input: 1}]}}")
	if err != nil {
		t.Fatal(err)
	}
	fromURL, err := config.ParsePriceList("url", []byte(`{"a": {"their/m": {"output": 3}}, "unused": {"m": {"input": 1}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for region, transfer := range map[string]float64{"here": 0.02, "there": 0} {
		record := xds.BuildRecord(cfg, region)
		prices.Apply(record, cfg, fromURL)
		for clock, input := range map[string]float64{"22:29:59Z": 2, "22:30:00Z": 1, "05:59:59Z": 1, "06:00:00Z": 2, "12:00:00-11:00": 1} {
			now, _ := time.Parse(time.RFC3339, "2027-03-01T"+clock)
			want := routing.Price{Input: input, Cached: input, CacheWrite: input, Output: 3, Request: 0.5, Transfer: transfer}
			if diff := cmp.Diff(want, record.Models["m"].Targets[0].PriceAt(now)); diff != "" {
				t.Errorf("from %s at %s (-want +got):\n%s", region, clock, diff)
			}
		}
	}
}

func TestABadPriceFileIsRefusedWithItsPlace(t *testing.T) {
	for content, want := range map[string]string{
		"":                                 "prices.yaml:1:1: the file is empty; it needs prices by backend",
		"a:\n  their/m:\n":                 "prices.yaml:2:3: a.their/m: is empty",
		"a:\n  their/m:\n    input: 0,5\n": "prices.yaml:3:12: a.their/m.input: the comma",
		"a: {m: {input: 1}}":               "prices none of the targets",
	} {
		if _, err := load(t, layered, content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: want %q, got %v", content, want, err)
		}
	}
}

type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestAFeedKeepsTheLastGoodListAndSaysWhy(t *testing.T) {
	steps := []struct {
		status     int
		body, says string
	}{
		{200, "a: {their/m: {input: 7}}", "prices applied"},
		{503, "", "answered 503"},
		{200, strings.Repeat("#", 17<<20), "larger than 16 MiB"},
		{200, "a: {their/m: {input: -1}}", "prices.url:1:22"},
		{200, "b: {m: {input: 1}}", "none of the targets"},
	}
	next := make(chan int, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case i := <-next:
			w.WriteHeader(steps[i].status)
			fmt.Fprint(w, steps[i].body)
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	cfg, err := load(t, strings.Replace(layered, "file: prices.yaml", fmt.Sprintf("url: %q, every: 1ms", server.URL), 1), "")
	if err != nil {
		t.Fatal(err)
	}
	log := make(logLines, len(steps))
	feed, err := prices.OpenFeed(prices.FeedOptions{
		Config: func() *config.Config { return cfg }, Log: slog.New(slog.NewTextHandler(log, nil)), Metrics: prometheus.NewRegistry(),
	})
	if err != nil {
		t.Fatal(err)
	}
	go feed.Run(t.Context(), func() {})
	for i, step := range steps {
		next <- i
		if line := <-log; !strings.Contains(line, step.says) {
			t.Errorf("want %q, got %s", step.says, line)
		}
		if input := feed.List()["a"]["their/m"].Input; input == nil || *input != 7 {
			t.Fatalf("after %q the list is %v", step.says, feed.List())
		}
	}
}

func TestImportReadsBothFormsOfTheCatalogue(t *testing.T) {
	folder := writeFiles(t, map[string]string{
		"t.yaml": `
backends: {one: {url: "https://a/v1", api_key: {env: UNSET}}, by-host: {url: "https://two.example/v1"}, named: {url: "https://c/v1"}, own: {url: "http://d/v1"}}
models:
  m: {targets: [{backend: one, model: "lab/m:1"}, {backend: by-host}, {backend: named, model: free}, {backend: own}]}`,
		"api.json": `{"one": {"models": {"lab/m:1": {"cost": {"input": 0.15, "output": 1, "cache_read": 0.075, "cache_write": 0}}, "free": {"cost": {"input": 0, "output": 0}}}},
			"two": {"api": "https://two.example/v1", "models": {"m": {"cost": {"input": 2}}}}}`,
		"providers/one/models/lab/m:1.toml": "[cost]\ninput = 0.15\noutput = 1\ncache_read = 0.075\ncache_write = 0\n[limit]\ncontext = 128_000",
		"providers/one/models/free.toml":    "[cost]\ninput = 0\noutput = 0",
		"providers/two/provider.toml":       `api = "https://two.example/v1"`,
		"providers/two/models/m.toml":       "[cost]\ninput = 2",
	})
	cfg, err := config.LoadTargets(filepath.Join(folder, "t.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	want := config.PriceList{
		"one":     {"lab/m:1": {Rates: config.Rates{Input: new(0.15), Cached: new(0.075), Output: new(1.0)}}},
		"by-host": {"m": {Rates: config.Rates{Input: new(2.0)}}},
	}
	for _, source := range []string{folder, filepath.Join(folder, "api.json")} {
		catalogue, err := prices.ReadCatalogue(t.Context(), source, config.Egress{})
		if err != nil {
			t.Fatal(err)
		}
		text, leftOut, err := catalogue.Import(cfg, map[string]string{"named": "one"})
		if err != nil || len(leftOut) != 2 || !strings.Contains(leftOut[0], `no price for "free"`) || !strings.Contains(leftOut[1], "--provider own=ID") {
			t.Errorf("left out %q, with error %v", leftOut, err)
		}
		list, err := config.ParsePriceList("imported", []byte(text))
		if diff := cmp.Diff(want, list); diff != "" || err != nil {
			t.Errorf("from %s, with error %v (-want +got):\n%s", source, err, diff)
		}
		if _, _, err := catalogue.Import(cfg, map[string]string{"named": "three"}); err == nil {
			t.Error("an unknown provider was accepted")
		}
	}
}
