package statedir

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWhatIsSavedComesBack(t *testing.T) {
	file := File[map[string]int]{Path: filepath.Join(t.TempDir(), "new", "counts.json"), Format: 1}
	if empty, err := file.Load(); empty != nil || err != nil {
		t.Fatalf("before any save: %v, %v", empty, err)
	}
	if err := file.Save(map[string]int{"a": 7}); err != nil {
		t.Fatal(err)
	}
	if counts, err := file.Load(); counts["a"] != 7 || err != nil {
		t.Errorf("got %v, %v", counts, err)
	}
}

func TestUnreadableFileIsAnError(t *testing.T) {
	file := File[map[string]int]{Path: filepath.Join(t.TempDir(), "counts.json"), Format: 1}
	for content, want := range map[string]string{
		`{"format":2,"data":[]}`: "has format 2", `{"format":1,"da`: "damaged", `{"format":1,"data":[]}`: "damaged",
	} {
		if err := os.WriteFile(file.Path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := file.Load(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want %q, got %v", content, want, err)
		}
	}
}
