package cli

import (
	"os"
	"strings"
	"testing"
)

func TestInitWritesConfigThatPassesCheck(t *testing.T) {
	for name, test := range map[string]struct{ variable, wantAdvice string }{
		"no key":    {"UNRELATED", "ollama pull"},
		"OpenAI":    {"OPENAI_API_KEY", "/v1/chat/completions"},
		"Anthropic": {"ANTHROPIC_API_KEY", "/v1/messages"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			for _, variable := range os.Environ() {
				if name, _, _ := strings.Cut(variable, "="); strings.HasSuffix(name, "_API_KEY") {
					t.Setenv(name, "")
				}
			}
			t.Setenv(test.variable, "a-key")
			out, err := outputOfCommand(newInitCommand(), "-c", "my config.yaml")
			if err != nil || !strings.Contains(out, test.wantAdvice) || !strings.Contains(out, "tradewind run -c 'my config.yaml'") {
				t.Errorf("init said %q, %v", out, err)
			}
			for line := range strings.Lines(out) {
				if len(line) > terminalWidth+len("\n") {
					t.Errorf("too wide: %s", line)
				}
			}
			if _, err := outputOfCommand(newCheckCommand(), "-c", "my config.yaml"); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestInitNeverOverwrites(t *testing.T) {
	enterFolderWithConfig(t, "mine")
	if _, err := outputOfCommand(newInitCommand()); err == nil || !strings.Contains(err.Error(), "already exists") {
		t.Errorf("error = %v, want a refusal", err)
	}
	if got, err := os.ReadFile("tradewind.yaml"); string(got) != "mine" {
		t.Errorf("file = %q, %v; want it untouched", got, err)
	}
}
