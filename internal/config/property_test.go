package config

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// Set before the flags are parsed, so that -rapid.seed and -rapid.checks still override them.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "1000")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

var (
	token    = regexp.MustCompile(`[\w./*-]+|\s+|.`)
	oddities = []string{
		"", "~", "[]", "{}", "[[a]]", "{a: b}", "[{}]", "0", "-1", "1e999", "0,5", `""`, "true", "&a ", "&a {}", "*a", "<<", "<<: *a",
		"!!int ", "!x ", "? ", "- ", ": ", ",", "\n", "\n---\n", "\t", "#", "\x00", "\xff", "é", "|", "*", "a*", "/", "unix:",
	}
)

func TestDamagedConfigGivesAConfigOrPlacedProblems(t *testing.T) {
	setKeys(t)
	original := token.FindAllString(readText(t, "testdata/full.yaml"), -1)
	var words []int
	for i, text := range original {
		if len(strings.TrimSpace(text)) > 1 {
			words = append(words, i)
		}
	}
	// Replacing a word tends to leave valid YAML, which reaches the checks; replacing anything tests the syntax.
	place := rapid.OneOf(rapid.SampledFrom(words), rapid.IntRange(0, len(original)-1))
	replacement := rapid.OneOf(rapid.SampledFrom(oddities), rapid.SampledFrom(original), rapid.String())
	rapid.Check(t, func(t *rapid.T) {
		tokens := slices.Clone(original)
		for range rapid.IntRange(1, 3).Draw(t, "edits") {
			tokens[place.Draw(t, "place")] = replacement.Draw(t, "replacement")
		}
		config, err := Parse("t.yaml", []byte(strings.Join(tokens, "")))
		if err == nil {
			assertReferencesHold(t, config)
			return
		}
		problems, ok := errors.AsType[*Problems](err)
		if !ok || config != nil || len(problems.List) == 0 {
			t.Fatalf("got %v, %v", config, err)
		}
		for _, p := range problems.List {
			if p.Line < 1 || p.Column < 1 || p.Message == "" || strings.Contains(p.String(), "\n") {
				t.Fatalf("badly formed problem %#v", p)
			}
		}
	})
}

func assertReferencesHold(t *rapid.T, config *Config) {
	for name, model := range config.Models {
		if len(model.Targets) == 0 {
			t.Fatalf("model %s has no target", name)
		}
		for _, target := range model.Targets {
			backend := config.Backends[target.Backend]
			if _, known := config.Regions[backend.Region]; backend.URL == nil || (backend.Region != "" && !known) {
				t.Fatalf("model %s has the target %+v on %+v", name, target, backend)
			}
		}
	}
}

func TestSecretsAreNeverEchoed(t *testing.T) {
	const url = "url: 'http://a', "
	places := []string{
		withBackend(url + "api_key: SECRET"), withBackend(url + "api_key:SECRET"), withBackend(url + "api_key SECRET"),
		withBackend(url + "api_key: {SECRET}"), withBackend(url + "api_key: [SECRET]"), withBackend(url + "api_key: {value: SECRET}"),
		withBackend(url + "api_key: {env: SECRET}"), withBackend(url + "api_key: {file: SECRET}"), withBackend(url + "apikye: SECRET"),
		withBackend(url + "api_key: *SECRET"), withBackend(url + "api_key: !!int SECRET"), withBackend(url + "api_key: !SECRET "),
		withBackend(url + "api_key: {env: GOOD}"), withBackend(url + "api_key: {env: BAD}"),
		withBackend(url + "headers: {authorization: Bearer SECRET}"), withBackend(url + "headers: {'x-key: SECRET': []}"),
		withBackend(url + "query: {key: SECRET=}"), withBackend(url + "probe: {metrics: 'http://u:SECRET@a'}"),
		withBackend("url: 'https://u:SECRET@a'"), withBackend("url: 'https://a?key=SECRET'"), withBackend("url: 'https://u:SECRET'"),
		minimal + "redis: redis://:SECRET/x@r", minimal + "redis: redis://:SECRET%@r", minimal + "redis: redis://r?SECRET=1",
		minimal + "redis: {env: GOOD}", minimal + "admin: {token: SECRET}", minimal + "tenants: {t: {api_keys: [SECRET]}}",
		minimal + "tenants: {t: {api_keys: {env: GOOD}}, u: {api_keys: {env: GOOD}}}",
	}
	setenv := t.Setenv
	rapid.Check(t, func(t *rapid.T) {
		core := rapid.StringMatching(`q[A-Za-z0-9]{7,40}`).Draw(t, "secret")
		secret := rapid.SampledFrom([]string{"", "sk-", "gsk_"}).Draw(t, "prefix") + core
		setenv("GOOD", secret)
		setenv("BAD", secret+"\n"+secret)
		text := strings.ReplaceAll(rapid.SampledFrom(places).Draw(t, "place"), "SECRET", secret)
		config, err := Parse("t.yaml", []byte(text))
		shown := fmt.Sprintf("%v %+v %#v %s", err, config, config, must(json.Marshal(config)))
		if strings.Contains(strings.ToLower(shown), strings.ToLower(core)) {
			t.Fatalf("the secret shows in %s", shown)
		}
	})
}
