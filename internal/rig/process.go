// Package rig starts real gateways for tests and benchmarks: Envoy, xds, extprocs and backends, all on loopback.
package rig

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"tradewind/internal/cli"
	"tradewind/internal/testbed"
)

const asCommand = "TRADEWIND_RIG_AS_COMMAND"

// Main is the TestMain of a package that uses the rig. The test binary doubles as the tradewind command, so the
// parts run as processes of their own, built from the same source and with the same flags as the test.
func Main(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		useTestResolver()
		os.Exit(cli.Main())
	}
	os.Exit(m.Run())
}

// Output collects what a process prints.
type Output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Process is a tradewind command that can be stopped and started again.
type Process struct {
	// Output spans every run.
	Output Output
	// Args and Env apply from the next Start.
	Args, Env []string

	t     testing.TB
	cmd   *exec.Cmd
	ended chan struct{}
}

// Command starts `tradewind args...`, and kills it when the test ends. env adds to the environment.
func Command(t testing.TB, env []string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, Args: args, Env: env}
	p.Start()
	t.Cleanup(func() {
		p.Kill()
		output := p.Output.String()
		if strings.Contains(output, "DATA RACE") || strings.Contains(output, "\ngoroutine ") {
			t.Errorf("tradewind %s raced or panicked", args[0])
		}
		if t.Failed() {
			t.Logf("tradewind %s printed:\n%s", strings.Join(args, " "), tail(output))
		}
	})
	return p
}

func tail(output string) string { return output[max(len(output)-8000, 0):] }

// Start runs the command again after it has ended.
func (p *Process) Start() {
	p.t.Helper()
	self, err := os.Executable()
	if err != nil {
		p.t.Fatal(err)
	}
	cmd, ended := exec.Command(self, p.Args...), make(chan struct{})
	cmd.Env = append(append(os.Environ(), asCommand+"=1"), p.Env...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &p.Output, &p.Output, time.Second
	if err := cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.cmd, p.ended = cmd, ended
	go func() {
		defer close(ended)
		_ = cmd.Wait() // Wait reports the exit code.
	}()
}

// PID is that of the latest run.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal does nothing to a process that has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Wait returns the exit code.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(Patience):
		p.t.Fatalf("tradewind %s did not end:\n%s", p.Args[0], tail(p.Output.String()))
	}
	return p.cmd.ProcessState.ExitCode()
}

// Kill is kill -9.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.ended
}

// Stop asks for a graceful stop and returns the exit code.
func (p *Process) Stop() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// AwaitOutput waits until the process has printed text.
func (p *Process) AwaitOutput(text string) {
	p.t.Helper()
	Eventually(p.t, "tradewind "+p.Args[0]+" prints "+text, func() bool { return strings.Contains(p.Output.String(), text) })
}

// Patience is how long anything is waited for. It is generous, because tests share a machine and measure no speed.
const Patience = 40 * time.Second

// Eventually waits until holds is true, and fails the test if it never is.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	testbed.EventuallyWithin(t, Patience, what, holds)
}
