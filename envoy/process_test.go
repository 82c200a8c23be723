package envoy

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	servingLogLine = "starting main dispatch loop"
	// childVariable tells a second run of the test binary which program to start as Envoy.
	childVariable = "TRADEWIND_TEST_CHILD"
)

// A sharedOutput can be read while another goroutine writes to it.
type sharedOutput struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *sharedOutput) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *sharedOutput) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func (o *sharedOutput) await(t *testing.T, text string, times int) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); strings.Count(o.String(), text) < times; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("want %q %d times in:\n%s", text, times, o)
		}
	}
}

func realEnvoyOptions(t *testing.T, bootstrap string) (ProcessOptions, *sharedOutput) {
	t.Helper()
	binary, err := Find(t.Context(), false, nil)
	if err != nil {
		t.Fatalf("this test needs Envoy, which `make test` fetches: %v", err)
	}
	file := filepath.Join(t.TempDir(), "bootstrap.yaml")
	if err := os.WriteFile(file, []byte(bootstrap), 0o600); err != nil {
		t.Fatal(err)
	}
	output := &sharedOutput{}
	return ProcessOptions{Binary: binary, BootstrapFile: file, Concurrency: 1, LogLevel: "info", Output: output}, output
}

func startProcess(t *testing.T, o ProcessOptions) *Process {
	t.Helper()
	p, err := Start(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Stop)
	return p
}

func TestEnvoysShareAMachineAndStop(t *testing.T) {
	o, output := realEnvoyOptions(t, "node: {id: test}")
	processes := []*Process{startProcess(t, o), startProcess(t, o)}
	output.await(t, servingLogLine, len(processes))

	for _, p := range processes {
		if group, err := syscall.Getpgid(p.PID()); group != p.PID() {
			t.Errorf("Envoy %d is in process group %d (%v), want its own", p.PID(), group, err)
		}
		p.Stop()
		if err := syscall.Kill(p.PID(), 0); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("Envoy outlived Stop: %v", err)
		}
		if err := p.Err(); err != nil {
			t.Errorf("Err() after Stop = %v", err)
		}
	}
	output.await(t, "SIGTERM", len(processes))
}

func TestStopKillsWhatIgnoresSIGTERM(t *testing.T) {
	var output sharedOutput
	script := writeScript(t, t.TempDir(), "trap '' TERM; echo ready; exec sleep 60")
	p := startProcess(t, ProcessOptions{Binary: script, Output: &output})
	output.await(t, "ready", 1)
	p.Stop()
	if !p.wasKilled() {
		t.Errorf("the process ended with %v, want SIGKILL", p.cmd.ProcessState)
	}
}

func TestStartPassesOptions(t *testing.T) {
	t.Setenv("INHERITED", "ours")
	script := writeScript(t, t.TempDir(), `echo "$INHERITED $ADDED $*"`)
	for want, o := range map[string]ProcessOptions{
		"ours  --config-path b.yaml --disable-hot-restart --log-level warn\n": {},
		"ours new --config-path b.yaml --disable-hot-restart --log-level debug --concurrency 3\n": {
			Concurrency: 3, LogLevel: "debug", Env: []string{"ADDED=new"},
		},
	} {
		var output sharedOutput
		o.Binary, o.BootstrapFile, o.Output = script, "b.yaml", &output
		<-startProcess(t, o).Done()
		if got := output.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestStartReportsMissingBinary(t *testing.T) {
	if _, err := Start(ProcessOptions{Binary: filepath.Join(t.TempDir(), "envoy")}); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("got %v, want os.ErrNotExist", err)
	}
}

func TestErrQuotesOnlyTheLastLines(t *testing.T) {
	p := startProcess(t, ProcessOptions{Binary: writeScript(t, t.TempDir(), "seq 10000 >&2; exit 3")})
	<-p.Done()
	wantErrorWith(t, p.Err(), "exit status 3", "last log lines:\n  9981\n", "\n  10000")
}

// rerunTest runs the calling test again in a new process, after a shell command, with
// childVariable naming binary.
func rerunTest(t *testing.T, shellCommand, binary string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-c", shellCommand+` && exec "$@"`, "sh", os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), childVariable+"="+binary)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return string(output)
}

func TestEnvoyGetsTheHardDescriptorLimit(t *testing.T) {
	if binary := os.Getenv(childVariable); binary != "" {
		fmt.Println(Supervise(t.Context(), ProcessOptions{Binary: binary}, slog.Default()))
		return
	}
	script := writeScript(t, t.TempDir(), `echo "soft limit $(ulimit -Sn)"`)
	output := rerunTest(t, "ulimit -Sn 256 && ulimit -Hn 1000", script)
	for _, want := range []string{"soft limit 1000", "WARN", "limit=1000"} {
		if !strings.Contains(output, want) {
			t.Errorf("want %q in:\n%s", want, output)
		}
	}
}
