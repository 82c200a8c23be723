package store

import (
	"crypto/tls"
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"
)

var errEvicted = errors.New("a report was gone as soon as it was written")

// Cause says in a few fixed words why a call failed, so that a caller can tell one outage from another.
// It is empty when Redis is simply out of reach, or the reason is unknown.
func Cause(err error) string {
	_, moved := redis.IsMovedError(err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	says := func(words string) bool { return err != nil && strings.Contains(err.Error(), words) }
	switch {
	case moved:
		return "the server is a Cluster node, which needs a redis+cluster:// URL"
	case redis.IsReadOnlyError(err):
		return "the server is a read-only replica; name the master, or its Sentinels in a redis+sentinel:// URL"
	case redis.IsOOMError(err), errors.Is(err, errEvicted):
		return "the server is full; raise its maxmemory or free some memory"
	case redis.IsAuthError(err):
		return "the user or password is missing or wrong"
	case redis.IsPermissionError(err):
		return "the user's ACL denies a command or key; see docs/redis.md"
	case untrusted:
		return "the server's certificate is not trusted; see the URL's ca_file and server_name"
	case errors.Is(err, redis.Nil):
		// No other question goes unanswered without the store expecting it.
		return "the Sentinels know no master by the name in the URL"
	case says("cluster support disabled"):
		return "the server is not a Cluster node, so its URL takes no +cluster"
	case says("unknown command"):
		return "the server lacks a command; a Sentinel needs a redis+sentinel:// URL, and nothing else takes one"
	default:
		return ""
	}
}

// failure is an error of go-redis, made fit for a log.
type failure struct{ err error }

func (f failure) Unwrap() error { return f.err }

func (f failure) Error() string {
	// Redis quotes the arguments of a command that it doesn't know, even those of AUTH.
	text, _, _ := strings.Cut(f.err.Error(), ", with args beginning with")
	text = strings.TrimPrefix(text, "redis: ")
	if cause := Cause(f.err); cause != "" {
		return "redis: " + cause + " (" + text + ")"
	}
	return "redis: " + text
}
