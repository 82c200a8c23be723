package store_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"tradewind/internal/store"
	"tradewind/internal/testbed"
)

const fleet = "main"

func TestMemoryContract(t *testing.T) { wantContract(t, store.NewMemory) }

func TestRedisContract(t *testing.T) {
	t.Parallel()
	// Each returns a store and the servers behind it.
	stores := map[string]func(*testing.T) (store.Store, []*testbed.Redis){
		"single":   guardedSingle,
		"sentinel": guardedSentinel,
		"cluster":  guardedCluster,
	}
	for kind, start := range stores {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s, servers := start(t)
			wantContract(t, func() store.Store { return emptied(s, servers...) })
			for _, server := range servers {
				if denied := server.Do("acl", "log").([]any); len(denied) > 0 {
					t.Errorf("the documented ACL denied %v", denied)
				}
			}
		})
	}
}

func emptied(s store.Store, servers ...*testbed.Redis) store.Store {
	for _, server := range servers {
		server.Do("flushall")
	}
	return s
}

// wantContract runs every clause, each on an empty store.
func wantContract(t *testing.T, emptyStore func() store.Store) {
	clauses := map[string]func(*testing.T, store.Store){
		"members see each other":     membersSeeEachOther,
		"fleets and boards differ":   fleetsAndBoardsAreApart,
		"a lease has one holder":     leaseHasOneHolder,
		"a race has one winner":      raceHasOneWinner,
		"renewal sets the lifetime":  renewalSetsTheLifetime,
		"an ended context is heeded": endedContextIsHeeded,
	}
	for name, clause := range clauses {
		s := emptyStore()
		t.Run(name, func(t *testing.T) { clause(t, s) })
	}
}

func membersSeeEachOther(t *testing.T, s store.Store) {
	wantBoard(t, s, "reader", nil, map[string]string{})
	report := []byte("\x00\xff")
	wantBoard(t, s, "a", report, map[string]string{"a": "\x00\xff"})
	clear(report)
	wantBoard(t, s, "b", []byte("1"), map[string]string{"a": "\x00\xff", "b": "1"})
	wantBoard(t, s, "a", []byte("2"), map[string]string{"a": "2", "b": "1"})
	wantBoard(t, s, "a", nil, map[string]string{"a": "2", "b": "1"})

	must(t, s.Forget(t.Context(), fleet, store.ScoresBoard))
	must(t, s.Forget(t.Context(), fleet, store.ScoresBoard, "a", "unknown"))
	wantBoard(t, s, "reader", nil, map[string]string{"b": "1"})
}

func fleetsAndBoardsAreApart(t *testing.T, s store.Store) {
	for _, place := range [][2]string{{"other", store.ScoresBoard}, {fleet, store.ProbesBoard}} {
		_, err := s.Exchange(t.Context(), place[0], place[1], "a", []byte("elsewhere"))
		must(t, err)
	}
	wantBoard(t, s, "reader", nil, map[string]string{})

	_, err := s.Lease(t.Context(), "other", "probe", "a", time.Minute)
	must(t, err)
	wantLease(t, s, "b", time.Minute, true)
}

func leaseHasOneHolder(t *testing.T, s store.Store) {
	wantLease(t, s, "a", time.Minute, true)
	wantLease(t, s, "a", time.Minute, true)
	must(t, s.Release(t.Context(), fleet, "probe", "b"))
	wantLease(t, s, "b", time.Minute, false)
	must(t, s.Release(t.Context(), fleet, "probe", "a"))
	wantLease(t, s, "b", time.Minute, true)
	wantLease(t, s, "a", time.Minute, false)
}

func raceHasOneWinner(t *testing.T, s store.Store) {
	var winners atomic.Int32
	var racers sync.WaitGroup
	for i := range 16 {
		racers.Go(func() {
			if held, _ := s.Lease(t.Context(), fleet, "probe", strconv.Itoa(i), time.Minute); held {
				winners.Add(1)
			}
		})
	}
	racers.Wait()
	if winners.Load() != 1 {
		t.Errorf("%d holders won the lease", winners.Load())
	}
}

func renewalSetsTheLifetime(t *testing.T, s store.Store) {
	const short = 50 * time.Millisecond
	wantLease(t, s, "a", time.Minute, true)
	wantLease(t, s, "a", short, true)
	time.Sleep(2 * short)
	wantLease(t, s, "b", time.Minute, true)
}

func endedContextIsHeeded(t *testing.T, s store.Store) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for name, call := range everyCall(s) {
		if err := call(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("%s returned %v", name, err)
		}
	}
}

func TestMemoryBoardExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := store.NewMemory()
		wantBoard(t, s, "a", []byte("1"), map[string]string{"a": "1"})
		time.Sleep(time.Hour)
		wantBoard(t, s, "b", []byte("2"), map[string]string{"b": "2"})
	})
}

func everyCall(s store.Store) map[string]func(context.Context) error {
	return map[string]func(context.Context) error{
		"Exchange": func(ctx context.Context) error {
			_, err := s.Exchange(ctx, fleet, store.ScoresBoard, "a", []byte("1"))
			return err
		},
		"Lease": func(ctx context.Context) error {
			_, err := s.Lease(ctx, fleet, "probe", "a", time.Minute)
			return err
		},
		"Forget":  func(ctx context.Context) error { return s.Forget(ctx, fleet, store.ScoresBoard, "a") },
		"Release": func(ctx context.Context) error { return s.Release(ctx, fleet, "probe", "a") },
	}
}

func wantBoard(t *testing.T, s store.Store, member string, report []byte, want map[string]string) {
	t.Helper()
	reports, err := s.Exchange(t.Context(), fleet, store.ScoresBoard, member, report)
	must(t, err)
	got := map[string]string{}
	for name, text := range reports {
		got[name] = string(text)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("board (-want +got):\n%s", diff)
	}
}

func wantLease(t *testing.T, s store.Store, holder string, ttl time.Duration, want bool) {
	t.Helper()
	held, err := s.Lease(t.Context(), fleet, "probe", holder, ttl)
	must(t, err)
	if held != want {
		t.Errorf("%s holds the lease: %t, want %t", holder, held, want)
	}
}

func open(t *testing.T, url string) store.Store {
	t.Helper()
	s, err := store.Open(url)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
