package store_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"tradewind/internal/store"
	"tradewind/internal/testbed"
)

func TestKeysAreTaggedAndExpire(t *testing.T) {
	server := testbed.StartRedis(t)
	s := open(t, server.URL())
	wantBoard(t, s, "a", []byte("1"), map[string]string{"a": "1"})
	wantLease(t, s, "a", time.Minute, true)

	keys := server.Client().Keys(t.Context(), "*").Val()
	if len(keys) != 2 {
		t.Fatalf("keys are %q, want a board and a lease", keys)
	}
	for _, key := range keys {
		if ttl := server.Client().TTL(t.Context(), key).Val(); !strings.HasPrefix(key, "tradewind:v1:{main}:") || ttl <= 0 {
			t.Errorf("key %s has lifetime %v", key, ttl)
		}
	}
}

func TestFrozenRedisHoldsNoCallPastItsContext(t *testing.T) {
	server := testbed.StartRedis(t)
	// With no read time-out, only the context can end a call.
	s := open(t, server.URL()+"?read_timeout=-1")
	wantBoard(t, s, "a", []byte("1"), map[string]string{"a": "1"})
	server.Freeze()

	for name, call := range everyCall(s) {
		timed, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
		if err := call(timed); !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s with a deadline returned %v", name, err)
		}
		cancel()

		cancelled, cancel := context.WithCancel(t.Context())
		time.AfterFunc(30*time.Millisecond, cancel)
		if err := call(cancelled); !errors.Is(err, context.Canceled) {
			t.Errorf("%s with a cancellation returned %v", name, err)
		}
	}

	server.Thaw()
	wantBoard(t, s, "a", []byte("1"), map[string]string{"a": "1"})
}

func TestJoinsARedisThatStartsLateOrRestarts(t *testing.T) {
	server := testbed.StartRedis(t)
	server.Stop()
	s := open(t, server.URL())
	for _, member := range []string{"late", "restarted"} {
		if board, err := s.Exchange(t.Context(), fleet, store.ScoresBoard, "a", nil); err == nil || board != nil {
			t.Fatalf("with Redis stopped, Exchange returned %#v and %v", board, err)
		}
		server.Start()
		wantBoard(t, s, member, []byte("1"), map[string]string{member: "1"})
		server.Stop()
	}
}

func TestFullRedisRefusesWritesAndStillReads(t *testing.T) {
	server := testbed.StartRedis(t)
	s := open(t, server.URL())
	wantBoard(t, s, "a", []byte("1"), map[string]string{"a": "1"})
	must(t, server.Client().ConfigSet(t.Context(), "maxmemory", "1").Err())

	for _, name := range []string{"Exchange", "Lease"} {
		if err := everyCall(s)[name](t.Context()); err == nil || !strings.Contains(err.Error(), "OOM") {
			t.Errorf("%s returned %v, want Redis's OOM error", name, err)
		}
	}
	wantBoard(t, s, "reader", nil, map[string]string{"a": "1"})
	if board, err := s.Exchange(t.Context(), fleet, store.ScoresBoard, "b", []byte("2")); err == nil || string(board["a"]) != "1" {
		t.Errorf("a refused write returned %q and %v, want the board and an error", board, err)
	}
	must(t, s.Forget(t.Context(), fleet, store.ScoresBoard, "a"))
	wantBoard(t, s, "reader", nil, map[string]string{})
}

func TestEvictedReportIsAFailure(t *testing.T) {
	server := testbed.StartRedis(t, "--maxmemory-policy", "allkeys-lru", "--hash-max-listpack-entries", "10000")
	s := open(t, server.URL())
	wantBoard(t, s, "a", []byte("1"), map[string]string{"a": "1"})
	// A long value makes Redis unpack a hash of short ones, so there is room to accept it but not to keep it.
	fill := []any{"hset", "tradewind:v1:{main}:board:scores"}
	for i := range 8000 {
		fill = append(fill, i, "")
	}
	server.Do(fill...)
	_, used, _ := strings.Cut(server.Client().Info(t.Context(), "memory").Val(), "used_memory:")
	bytes, err := strconv.Atoi(strings.Fields(used)[0])
	must(t, err)
	server.Do("config", "set", "maxmemory", bytes+150_000)

	_, err = s.Exchange(t.Context(), fleet, store.ScoresBoard, "a", make([]byte, 100))
	if !strings.Contains(store.Cause(err), "full") || strings.Contains(err.Error(), "OOM") {
		t.Errorf("an evicted report gave %v", err)
	}
}

func TestUnixSocketWithPassword(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "r")
	testbed.StartRedis(t, "--unixsocket", socket, "--requirepass", "right")
	// Redis opens its TCP port first.
	for _, err := os.Stat(socket); err != nil; _, err = os.Stat(socket) {
		time.Sleep(5 * time.Millisecond)
	}
	wantBoard(t, open(t, "unix://:right@"+socket), "a", []byte("1"), map[string]string{"a": "1"})

	err := everyCall(open(t, "unix://:hunter2@"+socket))["Exchange"](t.Context())
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a wrong password gave %v", err)
	}
}
