// Package testbed starts the real servers that tests run against.
package testbed

import (
	"bytes"
	"net"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// patience is how long a server gets to reach a state. It is generous, because tests share a machine.
const patience = 40 * time.Second

// Setup is what the servers of one installation have in common.
type Setup struct {
	// TLS, if set, makes the servers speak only TLS and demand a client certificate.
	TLS *Certificate
	// Args are added to the command line of each server that holds data.
	Args []string
}

// Redis is a redis-server that belongs to one test. Call its methods from the test's goroutine.
type Redis struct {
	t      testing.TB
	addr   string
	args   []string
	client *redis.Client

	// process is nil while the server is stopped.
	process *exec.Cmd
	exited  chan struct{}
}

// StartRedis starts an empty redis-server, without persistence, and stops it when the test ends.
func StartRedis(t testing.TB, extraArgs ...string) *Redis {
	t.Helper()
	return Setup{Args: extraArgs}.StartRedis(t)
}

// StartRedis is like the function of that name.
func (s Setup) StartRedis(t testing.TB, extraArgs ...string) *Redis {
	t.Helper()
	return s.start(t, slices.Concat([]string{"--save", "", "--appendonly", "no"}, s.Args, extraArgs))
}

func (s Setup) start(t testing.TB, args []string) *Redis {
	t.Helper()
	addr := FreeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	options := &redis.Options{Addr: addr, ContextTimeoutEnabled: true}
	args = append(args, "--bind", host, "--dir", t.TempDir())
	if s.TLS == nil {
		args = append(args, "--port", port)
	} else {
		args = append(args, s.TLS.serverArgs(port)...)
		options.TLSConfig = s.TLS.client
	}
	r := &Redis{t: t, addr: addr, args: args, client: redis.NewClient(options)}
	t.Cleanup(func() {
		_ = r.client.Close()
		r.Stop()
	})
	r.Start()
	return r
}

// Addr is the server's host:port.
func (r *Redis) Addr() string { return r.addr }

// URL is the redis:// address of a server without TLS.
func (r *Redis) URL() string { return "redis://" + r.addr }

// Client lets a test look at the data or plant some.
func (r *Redis) Client() *redis.Client { return r.client }

// Start runs a stopped server again, empty and on the same port, and waits until it listens.
func (r *Redis) Start() {
	r.t.Helper()
	if r.process != nil {
		return
	}
	var output bytes.Buffer
	process := exec.Command("redis-server", r.args...)
	process.Stdout, process.Stderr = &output, &output
	if err := process.Start(); err != nil {
		r.t.Fatalf("this test needs redis-server on PATH, and `make test` fetches it: %v", err)
	}
	exited := make(chan struct{})
	r.process, r.exited = process, exited
	go func() {
		_ = process.Wait()
		close(exited)
	}()
	if !r.awaitListening() {
		r.Stop()
		r.t.Fatalf("redis-server did not start:\n%s", &output)
	}
}

func (r *Redis) awaitListening() bool {
	dialer := net.Dialer{Timeout: time.Second}
	limit := time.After(patience)
	for {
		if conn, err := dialer.Dial("tcp", r.addr); err == nil {
			_ = conn.Close()
			return true
		}
		select {
		case <-r.exited:
			return false
		case <-limit:
			return false
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// Stop kills the server, as a crash would.
func (r *Redis) Stop() {
	if r.process == nil {
		return
	}
	_ = r.process.Process.Kill()
	<-r.exited
	r.process = nil
}

// Freeze pauses the server: connections are accepted and stay open, but nothing is answered.
func (r *Redis) Freeze() { r.signal(syscall.SIGSTOP) }

// Thaw lets a frozen server go on.
func (r *Redis) Thaw() { r.signal(syscall.SIGCONT) }

func (r *Redis) signal(signal syscall.Signal) {
	r.t.Helper()
	if r.process == nil {
		r.t.Fatal("redis-server is stopped")
	}
	if err := r.process.Process.Signal(signal); err != nil {
		r.t.Fatalf("signalling redis-server: %v", err)
	}
}

func (r *Redis) hostPort() (host, port string) {
	host, port, _ = net.SplitHostPort(r.addr)
	return host, port
}

// Do runs a command that must succeed, and returns its reply.
func (r *Redis) Do(command ...any) any {
	r.t.Helper()
	reply, err := r.client.Do(r.t.Context(), command...).Result()
	if err != nil {
		r.t.Fatalf("%v: %v", command, err)
	}
	return reply
}

// Eventually waits until holds is true, and fails the test if it never is.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	EventuallyWithin(t, patience, what, holds)
}

// EventuallyWithin is Eventually with a limit of the caller's own.
func EventuallyWithin(t testing.TB, limit time.Duration, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(limit); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
