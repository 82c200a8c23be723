package config

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// Each file in testdata/mistakes holds configs separated by "=== name" lines, and has a golden report beside it.
func TestMistakes(t *testing.T) {
	setKeys(t)
	t.Setenv("EMPTY_KEY", " ")
	t.Setenv("TWO_LINES", "one\ntwo")
	paths := must(filepath.Glob("testdata/mistakes/*.txt"))
	if len(paths) == 0 {
		t.Fatal("no cases found")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			var report strings.Builder
			for _, section := range strings.Split(readText(t, path), "=== ")[1:] {
				name, text, _ := strings.Cut(section, "\n")
				_, err := Parse("t.yaml", []byte(text))
				if err == nil {
					t.Errorf("%s: accepted", name)
				}
				fmt.Fprintf(&report, "=== %s\n%v\n", name, err)
			}
			assertGolden(t, strings.TrimSuffix(path, ".txt")+".golden", report.String())
		})
	}
}

func TestLimitsAndEncoding(t *testing.T) {
	var laughs strings.Builder
	laughs.WriteString("x-0: &a0 [a, a, a, a, a, a, a, a, a, a]\n")
	for i := range 12 {
		fmt.Fprintf(&laughs, "x-%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 10))
	}
	for name, test := range map[string]struct{ text, want string }{
		"alias of aliases": {laughs.String(), "with its aliases written out"},
		"alias of long text": {
			"x-a: &a " + strings.Repeat("a", 1<<20) + "\nx-b: [" + strings.Repeat("*a, ", 100) + "]", "with its aliases written out",
		},
		"alias in its anchor": {"gateway: &g {<<: *g}", "nest more than 64"},
		"deep brackets":       {"x-a: " + strings.Repeat("[", 100_000), "nest more than 64"},
		"Latin-1":             {minimal + "# caf\xe9 au lait\n", "t.yaml:3:"},
		"no-break space":      {"fleet:\u00a0a\n" + minimal, "t.yaml:1:7: this is a no-break space"},
		"code fence":          {"```yaml\n" + minimal + "```\n", "t.yaml:1:1: this is a Markdown code fence"},
		"tab":                 {"gateway:\n\tattempts: 3\n", "t.yaml:2:1: YAML does not allow tabs"},
		"comment above JSON":  {"// exported\n{\n  \"fleet\": \"a\"\n}", "t.yaml:1:2: // does not start a comment"},
		"tab after a field":   {"gateway:\n  attempts: 3\n\tregion: a\n", "t.yaml:3:1: YAML does not allow tabs"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Parse("t.yaml", []byte(test.text))
			if got := problemsOf(t, err).Error(); !strings.Contains(got, test.want) {
				t.Errorf("got %q, want %q in it", got, test.want)
			}
		})
	}
}
