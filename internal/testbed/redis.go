// Package testbed starts the real servers that tests run against.
package testbed

import (
	"bytes"
	"net"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

const redisStartLimit = 20 * time.Second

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
	addr := FreeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	r := &Redis{
		t:      t,
		addr:   addr,
		args:   append([]string{"--bind", host, "--port", port, "--save", "", "--appendonly", "no", "--dir", t.TempDir()}, extraArgs...),
		client: redis.NewClient(&redis.Options{Addr: addr, ContextTimeoutEnabled: true}),
	}
	t.Cleanup(func() {
		_ = r.client.Close()
		r.Stop()
	})
	r.Start()
	return r
}

// URL is the server's redis:// address.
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
	limit := time.After(redisStartLimit)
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
