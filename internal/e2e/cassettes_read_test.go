//go:build cassettes

package e2e

import (
	"encoding/csv"
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"

	"tradewind/internal/llm"
)

// cassette is one recorded exchange with a provider.
type cassette struct {
	name, host string
	// path is the gateway's for the recorded endpoint.
	path, request string
	status        int
	header        http.Header
	body          string
	hasUsage      bool
}

func readCassettes(t *testing.T) (cassettes []cassette) {
	t.Helper()
	folder := filepath.Join(os.Getenv("TRADEWIND_DATA"), "cassettes")
	manifest, err := os.Open(filepath.Join(folder, "MANIFEST.tsv"))
	if err != nil {
		t.Fatalf("set TRADEWIND_DATA to the directory that holds cassettes/, as docs/testing.md describes: %v", err)
	}
	defer manifest.Close()
	table := csv.NewReader(manifest)
	table.Comma = '\t'
	rows, err := table.ReadAll()
	if err != nil || len(rows) == 0 || !slices.Contains(rows[0], "file") || !slices.Contains(rows[0], "usage") {
		t.Fatalf("%s needs the columns file and usage (error %v)", manifest.Name(), err)
	}
	for _, row := range rows[1:] {
		c := readCassette(t, filepath.Join(folder, row[slices.Index(rows[0], "file")]))
		c.hasUsage = row[slices.Index(rows[0], "usage")] == "yes"
		cassettes = append(cassettes, c)
	}
	return cassettes
}

// readCassette takes the first exchange from a file of go-vcr, VCR.py or Ruby's VCR.
func readCassette(t *testing.T, file string) cassette {
	t.Helper()
	exchange := firstPresent(yamlAsJSON(t, file), "interactions.0", "http_interactions.0")
	request, response := exchange.Get("request"), exchange.Get("response")
	bodyOf := func(message gjson.Result) string {
		return firstPresent(message, "parsed_body", "body.string", "body").String()
	}
	c := cassette{
		name: strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)), request: bodyOf(request),
		status: int(firstPresent(response, "code", "status.code").Int()), header: http.Header{}, body: bodyOf(response),
	}
	for name, values := range response.Get("headers").Map() {
		for _, value := range values.Array() {
			c.header.Add(name, value.String())
		}
	}
	// These describe the bytes on the wire, and the recorders keep the body decoded, or even re-indented.
	for _, name := range []string{"Content-Length", "Content-Encoding", "Transfer-Encoding"} {
		c.header.Del(name)
	}

	address, err := url.Parse(firstPresent(request, "url", "uri").Str)
	if err != nil {
		t.Fatal(err)
	}
	c.host = address.Host
	for endpoint := range llm.NumEndpoints {
		// Chat comes before Completions, whose suffix it shares.
		if c.path == "" && strings.HasSuffix(address.Path, endpoint.Suffix()) {
			c.path = endpoint.Path()
		}
	}
	if c.path == "" || c.request == "" || c.status == 0 || c.body == "" {
		t.Fatalf("found no exchange with a known endpoint in %s", file)
	}
	return c
}

func yamlAsJSON(t *testing.T, file string) gjson.Result {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	var document any
	if err = yaml.Unmarshal(text, &document); err == nil {
		text, err = json.Marshal(document)
	}
	if err != nil {
		t.Fatalf("%s: %v", file, err)
	}
	return gjson.ParseBytes(text)
}

func firstPresent(object gjson.Result, paths ...string) gjson.Result {
	for _, path := range paths {
		if value := object.Get(path); value.Exists() {
			return value
		}
	}
	return gjson.Result{}
}
