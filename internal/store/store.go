// Package store holds what replicas share: boards of reports, leases and notes.
package store

import (
	"context"
	"strings"
	"time"
)

// The boards that replicas meet on.
const (
	// ScoresBoard holds what each extproc has seen of the backends.
	ScoresBoard = "scores"
	// ProbesBoard holds the readings of each gateway region's collector.
	ProbesBoard = "probes"
	// SpendBoard holds what each replica has spent lately. The boards of spend's history start with its name.
	SpendBoard = "spend"
)

// RegionMember is the name under which a gateway region's collector reports on ProbesBoard.
func RegionMember(region string) string { return "region:" + region }

// boardLifetime is how long a board outlives its last write, so that a fleet that is gone leaves nothing behind.
const boardLifetime = 5 * time.Minute

// spendLifetime is as long as spend is kept anywhere, since a dead replica's still counts.
const spendLifetime = 101 * 24 * time.Hour

func lifetimeOf(board string) time.Duration {
	if strings.HasPrefix(board, SpendBoard) {
		return spendLifetime
	}
	return boardLifetime
}

// Store is safe for concurrent use. Every call is safe to repeat and is tried once. A call that returned an
// error may still have taken effect.
type Store interface {
	// Exchange publishes this member's report (none if report is nil) on a board and returns every member's,
	// its own included. A report stays while anyone writes to the board, so readers judge its freshness.
	// If the write fails but the board can be read, as when Redis is full, it returns both the board and the error.
	Exchange(ctx context.Context, fleet, board, member string, report []byte) (map[string][]byte, error)
	// Forget removes members' reports from a board.
	Forget(ctx context.Context, fleet, board string, members ...string) error
	// Lease takes or renews a named lease and reports whether holder has it.
	Lease(ctx context.Context, fleet, name, holder string, ttl time.Duration) (bool, error)
	// Release gives a lease up, if holder has it.
	Release(ctx context.Context, fleet, name, holder string) error
	// Remember keeps small notes for NoteLifetime, and Recall returns one, or "" if there is none.
	Remember(ctx context.Context, fleet string, notes map[string]string) error
	Recall(ctx context.Context, fleet, key string) (string, error)
	Close() error
}

// The braces are a Redis Cluster hash tag, which keeps a fleet's keys in one slot.
func keyPrefix(fleet string) string { return "tradewind:v1:{" + fleet + "}:" }

func boardKey(fleet, board string) string { return keyPrefix(fleet) + "board:" + board }

func leaseKey(fleet, name string) string { return keyPrefix(fleet) + "lease:" + name }

// ownedByCaller copies reports out, so that a caller may keep or change them.
func ownedByCaller(reports map[string]string) map[string][]byte {
	copies := make(map[string][]byte, len(reports))
	for member, report := range reports {
		copies[member] = []byte(report)
	}
	return copies
}
