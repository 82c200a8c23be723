package cli

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"

	"tradewind/internal/config"
)

const (
	validConfigText  = "backends: {a: {url: 'http://a/v1'}}\nmodels: {m: {targets: [{backend: a}]}}\n"
	brokenConfigText = validConfigText + "flet: x\ngateway: {attempts: 0}\n"
)

func outputOfCommand(cmd *cobra.Command, args ...string) (string, error) {
	var out strings.Builder
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetOut(&out)
	cmd.SetArgs(append([]string{}, args...)) // Given nil, cobra would read the test binary's arguments.
	err := cmd.Execute()
	return out.String(), err
}

func enterFolderWithConfig(t *testing.T, text string) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("tradewind.yaml", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestCheckSummarisesValidConfig(t *testing.T) {
	enterFolderWithConfig(t, validConfigText)
	out, err := outputOfCommand(newCheckCommand())
	if want := "tradewind.yaml is valid: 1 backend, 1 model, 0 tenants; gateway on 127.0.0.1:8080\n"; out != want || err != nil {
		t.Errorf("got %q, %v; want %q", out, err, want)
	}
}

func TestCheckReportsEveryMistake(t *testing.T) {
	enterFolderWithConfig(t, brokenConfigText)
	_, err := outputOfCommand(newCheckCommand())
	want := `tradewind.yaml:3:1: unknown field "flet"; did you mean fleet?
tradewind.yaml:4:21: gateway.attempts: expected a whole number from 1 to 10`
	if err == nil || err.Error() != want {
		t.Errorf("error = %v, want %s", err, want)
	}
}

func TestCheckAsJSON(t *testing.T) {
	for text, want := range map[string]checkReport{
		validConfigText: {Valid: true, Problems: []config.Problem{}, Summary: &checkSummary{Listen: "127.0.0.1:8080", Backends: 1, Models: 1}},
		brokenConfigText: {Problems: []config.Problem{
			{File: "tradewind.yaml", Line: 3, Column: 1, Message: `unknown field "flet"; did you mean fleet?`},
			{File: "tradewind.yaml", Line: 4, Column: 21, Field: "gateway.attempts", Message: "expected a whole number from 1 to 10"},
		}},
	} {
		enterFolderWithConfig(t, text)
		out, err := outputOfCommand(newCheckCommand(), "--json")
		if (err == nil) != want.Valid {
			t.Errorf("error = %v for a config whose validity is %v", err, want.Valid)
		}
		var got checkReport
		if err := json.Unmarshal([]byte(out), &got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got)\n%s", diff)
		}
	}
}

func TestCheckSchemaNeedsNoConfig(t *testing.T) {
	t.Chdir(t.TempDir())
	out, err := outputOfCommand(newCheckCommand(), "--schema")
	if err != nil || !json.Valid([]byte(out)) || !strings.Contains(out, `"$schema"`) {
		t.Errorf("got %.80q, %v; want a JSON Schema", out, err)
	}
}

func TestCheckDoesNotIgnoreAFileArgument(t *testing.T) {
	enterFolderWithConfig(t, validConfigText)
	if _, err := outputOfCommand(newCheckCommand(), "other.yaml"); err == nil || !strings.Contains(err.Error(), "-c other.yaml") {
		t.Errorf("error = %v, want advice to use -c", err)
	}
}
