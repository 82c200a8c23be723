package xds

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"tradewind/internal/config"
)

const (
	// answerTimeout is how long each step waits for the Envoys. One that is stuck must not hold up the others.
	answerTimeout = 600 * time.Millisecond
	// answerTimeEach is added for each backend and model, since a large config takes Envoy longer.
	answerTimeEach = 2 * time.Millisecond
	// retireAfter is how long clusters outlive their config, for picks made from the record before.
	retireAfter = 5 * time.Second
)

// Apply rolls a config out: secrets and clusters first, then routes, then the routing records, so that nothing
// is named before it exists. If an Envoy rejects a step, the last good config comes back.
func (s *Server) Apply(ctx context.Context, cfg *config.Config) error {
	s.discover(ctx, cfg, noReadings)
	s.rollout.Lock()
	defer s.rollout.Unlock()
	return s.rollOut(ctx, cfg, s.routed.shards)
}

// rollOut needs rollout held. Once begun it goes on to its end, since half a change must not be left in force.
func (s *Server) rollOut(ctx context.Context, cfg *config.Config, shards []config.Shard) error {
	ctx = context.WithoutCancel(ctx)
	upstream, good := s.upstream, s.routed
	next, err := newGeneration(cfg, shards, good.ejections)
	if err != nil {
		return err
	}

	patience := answerTimeout + answerTimeEach*time.Duration(len(next.config.Backends)+len(next.config.Models))
	awaitFronts := s.buildFronts(next)
	err = s.step(ctx, patience, func() { s.upstream = append(slices.Clip(upstream), next) })
	if awaitFronts(); err == nil {
		err = s.step(ctx, patience, func() { s.routed = next })
	}
	if err != nil {
		return errors.Join(err, s.publish(ctx, func() { s.upstream, s.routed = upstream, good }))
	}

	s.config.Store(next.config)
	s.mu.Lock()
	s.recorded = next
	s.announce()
	s.mu.Unlock()
	time.AfterFunc(retireAfter, func() { s.retire(ctx, good) })
	return nil
}

// buildFronts works while the Envoys take in the clusters. Nothing else reads a generation's fronts until it is routed.
func (s *Server) buildFronts(next *generation) (wait func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	views, options := slices.Collect(maps.Keys(s.snapshots)), s.options
	var building sync.WaitGroup
	building.Go(func() {
		for _, v := range views {
			next.frontFor(v, &options)
		}
	})
	return building.Wait
}

func (s *Server) retire(ctx context.Context, old *generation) {
	s.rollout.Lock()
	defer s.rollout.Unlock()
	err := s.publish(ctx, func() {
		s.upstream = slices.DeleteFunc(slices.Clone(s.upstream), func(g *generation) bool { return g == old })
		maps.DeleteFunc(s.replicas, func(cluster string, _ replicaSet) bool {
			return old.backendOf[cluster] != "" && !slices.ContainsFunc(s.upstream, func(g *generation) bool { return g.backendOf[cluster] != "" })
		})
	})
	if err != nil {
		s.options.Log.Error("old clusters could not be removed", "error", err)
	}
}

// step publishes a change and returns a new rejection of it, if any comes in time.
func (s *Server) step(ctx context.Context, patience time.Duration, change func()) error {
	known := map[string]bool{}
	err := s.publish(ctx, func() {
		for _, n := range s.nodes {
			for _, sub := range n.kinds {
				sub.lastRejection = ""
				for _, fault := range sub.faults {
					known[fault] = true
				}
			}
		}
		change()
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var rejection error
	_ = s.await(ctx, func() bool {
		answered := true
		for _, n := range s.nodes {
			for kind, sub := range n.kinds {
				switch version := s.snapshots[n.view].GetVersion(kind); {
				case sub.idle:
				case sub.sentVersion != version || sub.awaitsAnswer:
					answered = false
				case slices.ContainsFunc(sub.faults, func(fault string) bool { return !known[fault] }):
					// What an Envoy was already rejecting is not this change's fault, and must not block it.
					rejection = fmt.Errorf("the Envoy %s %w: %s", n.id, errRejected, sub.rejection)
				}
			}
		}
		return answered
	})
	return rejection
}

func (s *Server) publish(ctx context.Context, change func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	for v := range s.snapshots {
		if err := s.publishTo(ctx, v); err != nil {
			return err
		}
	}
	return nil
}

// publishTo needs mu held.
func (s *Server) publishTo(ctx context.Context, v view) error {
	s.snapshots[v] = snapshotOf(v, &s.options, s.routed, s.upstream, s.replicas)
	return s.cache.SetSnapshot(ctx, v.key(), s.snapshots[v])
}
