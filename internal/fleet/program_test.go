package fleet

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tradewind/internal/config"
	"tradewind/internal/testbed"
)

func commandsIn(t *testing.T, start string) (*commandDriver, *shard) {
	folder := t.TempDir()
	driver := &commandDriver{term: "t", run: programs{folder, make(chan struct{}, 1)}.run}
	commands := &config.CommandDriver{Start: []string{"/bin/sh", "-c", start}, Folder: folder}
	return driver, &shard{Pool: "p", Region: "r", Accelerator: "H100", Driver: config.Driver{Command: commands}, Deployment: "d", GPUs: 8}
}

func TestWhatAStartCommandPrints(t *testing.T) {
	t.Parallel()
	for start, want := range map[string]string{
		`printf 'booting\r\n 50%%\rHTTP://Host.test:81/\r\n\r\n'`:                        "host.test:81",
		`echo "$TRADEWIND_DEPLOYMENT.$TRADEWIND_POOL.$TRADEWIND_REGION:$TRADEWIND_GPUS"`: "d.p.r:8",
		`echo 'no capacity' >&2; echo a.test:1; exit 3`:                                  `exit status 3: "no capacity"`,
		`echo done`: `last line is "done": expected host:port`,
		`true`:      `last line is ""`,
		`[ "$TRADEWIND_REPLICA" = '$(exit 1); "x"' ] && echo a.test:1`: "a.test:1",
		`head -c 3000000 /dev/zero; echo; echo a.test:2`:               "a.test:2",
	} {
		driver, s := commandsIn(t, start)
		got, err := driver.start(t.Context(), s, replica{Name: `$(exit 1); "x"`, Term: "t"})
		if err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %q and error %v, want %s", start, got, err, want)
		}
	}
}

func TestAServerThatAStartLeavesBehindCanGoOnPrinting(t *testing.T) {
	t.Parallel()
	driver, s := commandsIn(t, `(for i in $(seq 600); do [ -e go ] && break; sleep 0.05; done; echo log && : >survived) & echo a.test:1`)
	if _, err := driver.start(t.Context(), s, replica{Term: "t"}); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(s.Driver.Command.Folder, "go"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	awaitFile(t, s, "survived")
}

func TestAnInterruptedStartEndsItsChildren(t *testing.T) {
	t.Parallel()
	driver, s := commandsIn(t, `(trap ': >ended; exit' TERM; : >began; for i in $(seq 600); do sleep 0.05; done) & wait`)
	ctx, cancel := context.WithCancel(t.Context())
	failed := make(chan error)
	go func() {
		_, err := driver.start(ctx, s, replica{Term: "t"})
		failed <- err
	}()
	awaitFile(t, s, "began")
	if cancel(); <-failed == nil {
		t.Error("it succeeded")
	}
	awaitFile(t, s, "ended")
}

func awaitFile(t *testing.T, s *shard, name string) {
	t.Helper()
	testbed.Eventually(t, "the file "+name+" exists", func() bool {
		_, err := os.Stat(filepath.Join(s.Driver.Command.Folder, name))
		return err == nil
	})
}
