package store

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

// closeTimeout is needed because a Sentinel client can't close while it waits on a Sentinel.
const closeTimeout = time.Second

type redisStore struct {
	client redis.UniversalClient
}

// Open returns a store on the single server, Sentinel setup or Cluster at a URL; docs/redis.md has the forms.
// It connects on first use and again after any failure, so Redis need not be up yet.
func Open(redisURL string) (Store, error) {
	l, err := parseURL(redisURL)
	if err != nil {
		return nil, err
	}
	return &redisStore{client: l.newClient()}, nil
}

func (s *redisStore) Exchange(ctx context.Context, fleet, board, member string, report []byte) (map[string][]byte, error) {
	key := boardKey(fleet, board)
	pipe := s.client.Pipeline()
	if report != nil {
		// A copy, since an abandoned call may outlive the caller's use of the buffer.
		pipe.HSet(ctx, key, member, string(report))
		pipe.Expire(ctx, key, lifetimeOf(board))
	}
	read := pipe.HGetAll(ctx, key)
	var reports map[string][]byte
	finished, err := s.await(ctx, func() error {
		_, err := pipe.Exec(ctx)
		// A command that was never sent has no error of its own, and no value.
		if read.Err() == nil && read.Val() != nil {
			reports = ownedByCaller(read.Val())
		}
		if _, kept := reports[member]; err == nil && report != nil && !kept {
			// A full Redis that may evict takes the write, and then drops the board to make room.
			return errEvicted
		}
		return err
	})
	if !finished {
		return nil, err
	}
	return reports, err
}

func (s *redisStore) Forget(ctx context.Context, fleet, board string, members ...string) error {
	if len(members) == 0 {
		return nil
	}
	_, err := s.await(ctx, func() error { return s.client.HDel(ctx, boardKey(fleet, board), members...).Err() })
	return err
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

func (s *redisStore) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_, err := s.await(ctx, s.client.Close)
	return err
}

// unlessHeldByAnother applies write if the lease is free or holder's, and reports whether it did. WATCH makes
// the check and the write one step without a script, which an ACL may deny.
func (s *redisStore) unlessHeldByAnother(ctx context.Context, key, holder string, write func(redis.Pipeliner)) (bool, error) {
	_, err := s.await(ctx, func() error {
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

// await returns as soon as ctx ends. go-redis heeds a deadline, but sleeps through a cancellation until its
// own read time-out, which is what bounds the abandoned call.
func (s *redisStore) await(ctx context.Context, call func() error) (finished bool, err error) {
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err = <-done:
		finished = true
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err == nil {
		return true, nil
	}
	if nodes, isCluster := s.client.(*redis.ClusterClient); isCluster && !errors.Is(err, redis.TxFailedErr) && Cause(err) == "" {
		// A silent node sends no redirect, so go-redis would take up to a minute to see that it has been replaced.
		nodes.ReloadState(ctx)
	}
	return finished, failure{err}
}
