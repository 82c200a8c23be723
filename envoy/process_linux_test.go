package envoy

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestEnvoyDiesWithItsParent(t *testing.T) {
	if binary := os.Getenv(childVariable); binary != "" {
		p, err := Start(ProcessOptions{Binary: binary})
		if err != nil {
			t.Fatal(err)
		}
		fmt.Println(p.PID())
		return // The process ends without calling Stop.
	}
	var pid int
	output := rerunTest(t, "true", writeScript(t, t.TempDir(), "exec sleep 120"))
	if _, err := fmt.Sscan(output, &pid); err != nil {
		t.Fatalf("no process id in %q", output)
	}
	for deadline := time.Now().Add(30 * time.Second); isRunning(pid); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			_ = syscall.Kill(pid, syscall.SIGKILL)
			t.Fatal("the process outlived its parent")
		}
	}
}

// isRunning counts a zombie as ended, since a container may have no init to reap it.
func isRunning(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestEnvoyOutlivesTheThreadThatStartedIt(t *testing.T) {
	o, output := realEnvoyOptions(t, "node: {id: test}")
	var p *Process
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // Never unlocked, so the thread ends with this goroutine.
		var err error
		p, err = Start(o)
		started <- err
	}()
	if err := <-started; err != nil {
		t.Fatal(err)
	}
	defer p.Stop()
	output.await(t, servingLogLine, 1)
}
