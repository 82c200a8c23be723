package cli

import (
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func outputOfTradewind(args ...string) (string, error) {
	root := newRootCommand()
	root.SetErr(io.Discard)
	return outputOfCommand(root, args...)
}

func TestCompletion(t *testing.T) {
	enterFolderWithConfig(t, "backends: {a: {url: 'http://a/v1', api_key: {env: UNSET_KEY}}}\nmodels: {m: {targets: [{backend: a}]}}")
	// Cobra's last word is 0 for any file, 4 for no file, and 8 for files with the listed extensions.
	for line, want := range map[string]string{
		"doc":                           "doctor :4",
		"run -c ":                       "yaml yml :8",
		"run --request-log ":            ":0",
		"run ":                          ":4",
		"simulate ":                     ":0",
		"envoy-config --control-plane ": "envoy-gateway istio :4",
		"canary start m --strategy ":    "adaptive score argmin utility ordered weighted :4",
		"canary start ":                 "m :4",
		"drain ":                        "a :4",
		"drain -c absent.yaml ":         ":4",
		"weight a ":                     ":4",
		"weight a --model ":             "m :4",
		"doctor a ":                     "a :4",
	} {
		out, err := outputOfTradewind(append([]string{"__completeNoDesc"}, strings.Split(line, " ")...)...)
		if got := strings.Join(strings.Fields(out), " "); got != want || err != nil {
			t.Errorf("%q completes to %q, %v; want %q", line, got, err, want)
		}
	}
	for _, shell := range []string{"bash", "zsh", "fish"} {
		if script, err := outputOfTradewind("completion", shell); err != nil || !strings.Contains(script, "__complete") {
			t.Errorf("the script for %s is %.100q, %v", shell, script, err)
		}
	}
}

func TestVersion(t *testing.T) {
	releaseVersion = "v1.2.3"
	t.Cleanup(func() { releaseVersion = "" })
	for _, arg := range []string{"version", "--version"} {
		if out, err := outputOfTradewind(arg); err != nil || !strings.Contains(out, " v1.2.3\n") {
			t.Errorf("%s printed %q, %v", arg, out, err)
		}
	}
	if out, err := outputOfTradewind("version", "--json"); err != nil || gjson.Get(out, "version").Str != "v1.2.3" || gjson.Get(out, "go").Str != runtime.Version() {
		t.Errorf("--json printed %q, %v", out, err)
	}
}
