package envoy

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// stopGrace is how long Envoy has to obey SIGTERM.
	stopGrace = 3 * time.Second
	// outputDrainTimeout bounds the wait for a pipe that a wrapper script's children keep open.
	outputDrainTimeout = 2 * time.Second
)

// ProcessOptions says how to run Envoy.
type ProcessOptions struct {
	Binary        string
	BootstrapFile string
	Concurrency   int       // Worker threads; 0 leaves Envoy's default of one per core.
	LogLevel      string    // Envoy's --log-level; "warn" if empty.
	Env           []string  // KEY=value pairs, added to our own environment.
	Output        io.Writer // Receives Envoy's stdout and stderr; may be nil.
}

func (o ProcessOptions) arguments() []string {
	// Without hot restart there is no shared memory to collide on, so Envoys can share a machine.
	args := []string{"--config-path", o.BootstrapFile, "--disable-hot-restart", "--log-level", cmp.Or(o.LogLevel, "warn")}
	if o.Concurrency > 0 {
		args = append(args, "--concurrency", strconv.Itoa(o.Concurrency))
	}
	return args
}

// A Process is one run of Envoy. Its methods are safe for concurrent use.
type Process struct {
	cmd      *exec.Cmd
	log      *logTail
	stopping atomic.Bool
	done     chan struct{}
	err      error // Set before done is closed.
}

// Start launches Envoy and does not wait for it to be ready. Envoy gets a process group of its own,
// so that a Ctrl-C reaches only the caller, who can drain first. On Linux it dies with the caller.
func Start(o ProcessOptions) (*Process, error) {
	shareDescriptorLimit()
	p := &Process{
		cmd:  exec.Command(o.Binary, o.arguments()...),
		log:  &logTail{copyTo: o.Output},
		done: make(chan struct{}),
	}
	p.cmd.Env = append(os.Environ(), o.Env...)
	p.cmd.Stdout, p.cmd.Stderr = p.log, p.log
	p.cmd.SysProcAttr = processAttributes()
	p.cmd.WaitDelay = outputDrainTimeout

	started := make(chan error)
	go p.run(started)
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start Envoy: %w", err)
	}
	return p, nil
}

func (p *Process) run(started chan<- error) {
	// Linux sends the parent-death signal when the forking thread ends, and Go may end a thread
	// long before the process. So that thread is kept for as long as Envoy runs.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	err := p.cmd.Start()
	started <- err
	if err != nil {
		return
	}
	err = p.cmd.Wait()
	if !p.stopping.Load() {
		p.err = fmt.Errorf("the Envoy process ended (%w)%s", cmp.Or(err, errors.New("exit status 0")), p.log.quote())
	}
	close(p.done)
}

// PID returns Envoy's process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed when Envoy has ended and all its output has been delivered.
func (p *Process) Done() <-chan struct{} { return p.done }

// Err says how Envoy ended, with its last log lines. It is nil while Envoy runs, and if Stop ended it.
func (p *Process) Err() error {
	select {
	case <-p.done:
		return p.err
	default:
		return nil
	}
}

// Stop sends SIGTERM, then SIGKILL if Envoy outlasts a few seconds, and waits for it to end.
// Envoy does not drain on SIGTERM: open streams are cut.
func (p *Process) Stop() {
	p.stopping.Store(true)
	p.signalGroup(syscall.SIGTERM)
	select {
	case <-p.done:
	case <-time.After(stopGrace):
		p.signalGroup(syscall.SIGKILL)
		<-p.done
	}
}

// signalGroup reaches Envoy even where the binary is a wrapper script that forks it.
func (p *Process) signalGroup(signal syscall.Signal) {
	select {
	case <-p.done: // The id may be another's by now.
	default:
		_ = syscall.Kill(-p.PID(), signal) // It fails only if the group has just ended.
	}
}

// wasKilled reports whether a process that has ended did so by SIGKILL, which comes from outside
// and so says nothing about its configuration.
func (p *Process) wasKilled() bool {
	if p.cmd.ProcessState == nil {
		return false
	}
	status, ok := p.cmd.ProcessState.Sys().(syscall.WaitStatus)
	return ok && status.Signaled() && status.Signal() == syscall.SIGKILL
}
