package config

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	validator "github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"
)

var update = flag.Bool("update", false, "rewrite the golden files and the published schema")

func assertGolden(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if want := readText(t, path); got != want {
		t.Errorf("%s is out of date; if the change is meant, run: go test ./internal/config -update", path)
		assertEqual(t, want, got)
	}
}

func readText(t *testing.T, path string) string {
	t.Helper()
	return string(must(os.ReadFile(path)))
}

func must[T any](got T, err error) T {
	if err != nil {
		panic(err)
	}
	return got
}

func TestPublishedSchemaIsCurrent(t *testing.T) {
	assertGolden(t, "../../docs/tradewind.schema.json", string(must(Schema())))
}

// schemaValidator checks YAML text as an editor would.
func schemaValidator(t *testing.T) func(text string) error {
	t.Helper()
	compiler := validator.NewCompiler()
	if err := compiler.AddResource("schema.json", must(validator.UnmarshalJSON(bytes.NewReader(must(Schema()))))); err != nil {
		t.Fatal(err)
	}
	schema := must(compiler.Compile("schema.json"))
	return func(text string) error {
		var document any
		if err := yaml.Load([]byte(text), &document); err != nil {
			t.Fatal(err)
		}
		return schema.Validate(must(validator.UnmarshalJSON(bytes.NewReader(must(json.Marshal(document))))))
	}
}

func TestSchemaAcceptsAndRefuses(t *testing.T) {
	validate := schemaValidator(t)
	for text, valid := range map[string]bool{
		readText(t, "testdata/full.yaml"):     true,
		minimal + "x-shared: {any: thing}":    true,
		minimal + "gateway: {atempts: 3}":     false,
		minimal + "gateway: {attempts: 11}":   false,
		minimal + "admin: {token: a-literal}": false,
		oneBackend:                            false,
	} {
		if err := validate(text); (err == nil) != valid {
			t.Errorf("valid = %v, but the schema says %v of\n%s", valid, err, text)
		}
	}
}

func TestEveryStarterIsValid(t *testing.T) {
	validate := schemaValidator(t)
	for present := range 1 << len(providers) {
		keys := 0
		for i, p := range providers {
			t.Setenv(p.variable, "")
			if present&(1<<i) != 0 {
				t.Setenv(p.variable, "the-key-itself")
				keys++
			}
		}
		starter := NewStarter(os.Getenv)
		config := mustParse(t, starter.YAML)
		if err := validate(starter.YAML); err != nil {
			t.Fatal(err)
		}
		used := map[string]bool{}
		for _, model := range config.Models {
			for _, target := range model.Targets {
				used[target.Backend] = true
			}
		}
		if len(used) != max(keys, 1) || len(starter.Variables) != keys || strings.Contains(starter.YAML, "the-key-itself") {
			t.Fatalf("with %d keys set, got\n%s", keys, starter.YAML)
		}
	}
}

func TestReferenceNamesEveryField(t *testing.T) {
	reference := readText(t, "../../docs/config.md")
	var walk func(node any)
	walk = func(node any) {
		switch node := node.(type) {
		case []any:
			for _, item := range node {
				walk(item)
			}
		case map[string]any:
			fields, _ := node["properties"].(map[string]any)
			for name := range fields {
				if !regexp.MustCompile("[`.]" + name + "[`.]").MatchString(reference) {
					t.Errorf("docs/config.md does not describe %s", name)
				}
			}
			for _, item := range node {
				walk(item)
			}
		}
	}
	walk(must(validator.UnmarshalJSON(bytes.NewReader(must(Schema())))))
}
