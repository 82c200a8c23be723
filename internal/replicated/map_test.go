package replicated

import (
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"tradewind/internal/store"
)

func replicaOf(name, folder string, shared store.Store) Replica {
	return Replica{Name: name, Fleet: func() string { return "f" }, StateDir: folder, Store: shared, Log: slog.New(slog.DiscardHandler)}
}

func open(t *testing.T, name, folder string, shared store.Store) *Map[string] {
	t.Helper()
	m, err := Open[string](t.Context(), replicaOf(name, folder, shared), "test", 1)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func write(t *testing.T, m *Map[string], key string, value *string) {
	t.Helper()
	if err := m.Update(func(map[string]string) (Changes[string], error) { return Changes[string]{key: value}, nil }); err != nil {
		t.Fatal(err)
	}
}

func expectAgreement(t *testing.T, want map[string]string, replicas ...*Map[string]) {
	t.Helper()
	for range 2 {
		for _, m := range replicas {
			if warning := m.Tell(t.Context()); warning != "" {
				t.Fatal(warning)
			}
		}
	}
	for _, m := range replicas {
		if got, _ := m.Read(); !maps.Equal(got, want) {
			t.Errorf("%s has %v, want %v", m.replica.Name, got, want)
		}
	}
}

func TestWritesAtOneInstantConverge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := store.NewMemory()
		a, b := open(t, "a", t.TempDir(), shared), open(t, "b", t.TempDir(), shared)
		write(t, a, "both", new("a's"))
		write(t, b, "both", new("b's"))
		write(t, a, "own", new("kept"))
		expectAgreement(t, map[string]string{"both": "b's", "own": "kept"}, a, b)

		// The clock has not moved, as if a's were behind.
		write(t, a, "both", new("later"))
		expectAgreement(t, map[string]string{"both": "later", "own": "kept"}, a, b)
	})
}

func TestAnOldCheckpointRevivesNothing(t *testing.T) {
	shared, folderA, folderB := store.NewMemory(), t.TempDir(), t.TempDir()
	a, b := open(t, "a", folderA, shared), open(t, "b", folderB, shared)
	write(t, a, "key", new("old"))
	expectAgreement(t, map[string]string{"key": "old"}, a, b)
	write(t, a, "key", nil)

	flushed := store.NewMemory()
	expectAgreement(t, nil, open(t, "b2", folderB, flushed), open(t, "a2", folderA, flushed))
}

func TestASilentReplicasReportGoesAndItsEntriesStay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := store.NewMemory()
		a, b := open(t, "a", t.TempDir(), shared), open(t, "b", t.TempDir(), shared)
		write(t, a, "key", new("value"))
		expectAgreement(t, map[string]string{"key": "value"}, a, b)
		time.Sleep(memberLifetime + time.Second)
		expectAgreement(t, map[string]string{"key": "value"}, b)
		if board, _ := shared.Exchange(t.Context(), "f", "test", "", nil); len(board) != 1 || board["b"] == nil {
			t.Errorf("the board has %s", board)
		}
	})
}

func TestADamagedCheckpointIsNoFreshStart(t *testing.T) {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "test.json"), []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Open[string](t.Context(), replicaOf("a", folder, store.NewMemory()), "test", 1); err == nil {
		t.Error("it opened")
	}
}
