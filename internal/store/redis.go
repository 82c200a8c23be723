package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// errBadURL leaves out the parser's words, because they quote the URL and so the password.
var errBadURL = errors.New("the Redis URL is not valid: write redis://[user:password@]host[:port][/db], " +
	"rediss://… or unix:///path, and percent-encode any / ? # or % in the password")

// go-redis would log every failed dial; callers log one line per change of state.
var silenceLibrary = sync.OnceFunc(logging.Disable)

type redisStore struct {
	client redis.UniversalClient
}

// Open returns a store on the Redis at a redis://, rediss:// or unix:// URL. It connects on first use and
// again after any failure, so Redis need not be up yet.
func Open(redisURL string) (Store, error) {
	silenceLibrary()
	options, err := redis.ParseURL(redisURL)
	// A bare # can turn the start of a password into the address, which dial errors would then show.
	if err != nil || strings.Contains(redisURL, "#") {
		return nil, errBadURL
	}
	options.ContextTimeoutEnabled = true
	// Callers come back within a second with fresher data, which beats repeating the old.
	options.MaxRetries = -1
	options.DialerRetries = 1
	// These add commands to each handshake that an ACL may deny, and the second can stretch time-outs.
	options.DisableIdentity = true
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return &redisStore{client: redis.NewClient(options)}, nil
}

func (s *redisStore) Exchange(ctx context.Context, fleet, board, member string, report []byte) (map[string][]byte, error) {
	key := boardKey(fleet, board)
	pipe := s.client.Pipeline()
	if report != nil {
		// A copy, since an abandoned call may outlive the caller's use of the buffer.
		pipe.HSet(ctx, key, member, string(report))
		pipe.Expire(ctx, key, boardLifetime)
	}
	reports := pipe.HGetAll(ctx, key)
	if err := send(ctx, pipe); err != nil {
		return nil, err
	}
	return ownedByCaller(reports.Val()), nil
}

func (s *redisStore) Forget(ctx context.Context, fleet, board string, members ...string) error {
	if len(members) == 0 {
		return nil
	}
	pipe := s.client.Pipeline()
	pipe.HDel(ctx, boardKey(fleet, board), members...)
	return send(ctx, pipe)
}

func (s *redisStore) Lease(ctx context.Context, fleet, name, holder string, ttl time.Duration) (bool, error) {
	key := leaseKey(fleet, name)
	return s.unlessHeldByAnother(ctx, key, holder, func(tx redis.Pipeliner) {
		// To go-redis, zero would mean for ever.
		tx.Set(ctx, key, holder, max(ttl, time.Millisecond))
	})
}

func (s *redisStore) Release(ctx context.Context, fleet, name, holder string) error {
	key := leaseKey(fleet, name)
	_, err := s.unlessHeldByAnother(ctx, key, holder, func(tx redis.Pipeliner) { tx.Del(ctx, key) })
	return err
}

func (s *redisStore) Close() error { return s.client.Close() }

// unlessHeldByAnother applies write if the lease is free or holder's, and reports whether it did. WATCH makes
// the check and the write one step without a script, which an ACL may deny.
func (s *redisStore) unlessHeldByAnother(ctx context.Context, key, holder string, write func(redis.Pipeliner)) (bool, error) {
	err := await(ctx, func() error {
		return s.client.Watch(ctx, func(tx *redis.Tx) error {
			switch owner, err := tx.Get(ctx, key).Result(); {
			case errors.Is(err, redis.Nil):
			case err != nil:
				return err
			case owner != holder:
				return redis.TxFailedErr
			}
			pipe := tx.TxPipeline()
			write(pipe)
			queued, err := pipe.Exec(ctx)
			if redis.IsExecAbortError(err) {
				// The refused command knows why, as when Redis is full.
				return cmp.Or(queued[0].Err(), err)
			}
			return err
		}, key)
	})
	if errors.Is(err, redis.TxFailedErr) {
		return false, nil
	}
	return err == nil, err
}

// send makes one round trip and returns the first command's error, if any failed.
func send(ctx context.Context, pipe redis.Pipeliner) error {
	return await(ctx, func() error {
		_, err := pipe.Exec(ctx)
		return err
	})
}

// await returns as soon as ctx ends. go-redis heeds a deadline, but sleeps through a cancellation until its
// own read time-out, which is what bounds the abandoned call.
func await(ctx context.Context, call func() error) error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("redis: %w", err)
	}
	return nil
}
