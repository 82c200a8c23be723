package requestlog

import (
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

func open(t *testing.T, path string) (w *Writer, dropped func() int, logged *strings.Builder) {
	t.Helper()
	registry, logged := prometheus.NewRegistry(), new(strings.Builder)
	w, err := Open(path, slog.New(slog.NewTextHandler(logged, nil)), registry)
	if err != nil {
		t.Fatal(err)
	}
	return w, func() int {
		families, _ := registry.Gather()
		return int(families[0].GetMetric()[0].GetCounter().GetValue())
	}, logged
}

func entryFor(model string) *Entry { return &Entry{Time: time.Now(), Model: model, Outcome: "success"} }

func modelsIn(t *testing.T, path string) (models string) {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(content)) {
		var entry Entry
		if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Check() != nil {
			t.Fatalf("%v, %v in %q", err, entry.Check(), line)
		}
		models += entry.Model
	}
	return models
}

func TestWritersShareAFileAndFinishOnClose(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	a, _, _ := open(t, path)
	b, _, _ := open(t, path)
	for range 2000 {
		a.Add(entryFor("a"))
		b.Add(entryFor("b"))
	}
	a.Close()
	b.Close()
	if models := modelsIn(t, path); strings.Count(models, "a") != 2000 || strings.Count(models, "b") != 2000 {
		t.Errorf("got %d lines, want 2000 of each writer", len(models))
	}
}

func TestLogFollowsRotationAndOutlivesALostFolder(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "logs")
	path := filepath.Join(folder, "log")
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	must(os.Mkdir(folder, 0o700))
	synctest.Test(t, func(t *testing.T) {
		w, dropped, logged := open(t, path)
		write := func(model string) {
			w.Add(entryFor(model))
			time.Sleep(2 * flushInterval)
			synctest.Wait()
		}
		write("a")
		must(os.Rename(folder, folder+".old"))
		write("lost")
		write("lost")
		must(os.Mkdir(folder, 0o700))
		write("b")
		w.Close()
		if old, fresh := modelsIn(t, filepath.Join(folder+".old", "log")), modelsIn(t, path); old != "a" || fresh != "b" {
			t.Errorf("the old file has %q and the new one %q", old, fresh)
		}
		if dropped() != 2 || strings.Count(logged.String(), "losing lines") != 1 {
			t.Errorf("want 2 lines dropped and one error, got %d and %q", dropped(), logged)
		}
	})
}

func TestAStuckFileDropsLinesAndBlocksNobody(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	neverRead, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		t.Fatal(err)
	}
	w, dropped, _ := open(t, path)
	for range 3 * backlog {
		w.Add(entryFor("a"))
	}
	if dropped() < backlog {
		t.Errorf("only %d lines were dropped", dropped())
	}
	neverRead.Close()
	w.Close()
}
