package xds

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"tradewind/internal/routing"
)

// sendRecords keeps one extproc supplied. Records do not go through Redis, so an edit arrives while that is down.
func (s *Server) sendRecords(ctx context.Context, send func([]byte) error) error {
	stated, err := s.statedRegion(ctx)
	if err != nil {
		return err
	}
	return s.FollowRecords(ctx, stated, func(record *routing.Record) error { return send(must(json.Marshal(record))) })
}

// FollowRecords hands use a region's linked record now and after each change, until ctx ends or use fails.
func (s *Server) FollowRecords(ctx context.Context, stated string, use func(*routing.Record) error) error {
	var amended *amendments
	var sent *generation
	var unusable []string
	var replicas map[string]int
	for {
		err := s.await(ctx, func() bool {
			latest, counts := s.unusableBackends(stated), s.replicaCounts()
			isNew := s.recorded != sent || s.options.amendments != amended || !slices.Equal(latest, unusable) || !maps.Equal(counts, replicas)
			sent, amended, unusable, replicas = s.recorded, s.options.amendments, latest, counts
			return isNew
		})
		if err != nil {
			return err
		}
		record := BuildRecord(sent.config, sent.regionOf(stated))
		for cluster, count := range replicas {
			if name, inUse := sent.backendOf[cluster]; inUse {
				record.Backends[name].Replicas = count
			}
		}
		for _, name := range unusable {
			record.Backends[name].Cluster = ""
		}
		if err := use(amended.applyTo(record)); err != nil {
			return err
		}
	}
}

// unusableBackends lists those whose cluster one of the region's Envoys lacks. There is nothing to roll back to
// for an Envoy that rejects the first config it sees. The caller holds mu.
func (s *Server) unusableBackends(statedRegion string) (names []string) {
	g := s.recorded
	for _, n := range s.nodes {
		if g.regionOf(n.view.region) != g.regionOf(statedRegion) {
			continue
		}
		for _, cluster := range n.clusters.missing {
			if name, inUse := g.backendOf[cluster]; inUse {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
