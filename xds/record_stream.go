package xds

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	resourcev3 "github.com/envoyproxy/go-control-plane/pkg/resource/v3"
)

// sendRecords keeps one extproc supplied. Records do not go through Redis, so an edit arrives while that is down.
func (s *Server) sendRecords(ctx context.Context, send func([]byte) error) error {
	stated, err := s.statedRegion(ctx)
	if err != nil {
		return err
	}
	var sent *generation
	var rejections []string
	for {
		err := s.await(ctx, func() bool {
			latest := s.clusterRejections(stated)
			isNew := s.recorded != sent || !slices.Equal(latest, rejections)
			sent, rejections = s.recorded, latest
			return isNew
		})
		if err != nil {
			return err
		}
		record := BuildRecord(sent.config, sent.regionOf(stated))
		// There is nothing to roll back to for an Envoy that rejects the first config it sees. It keeps the
		// clusters that it could use, and names the others.
		for _, backend := range record.Backends {
			if slices.ContainsFunc(rejections, func(reason string) bool { return strings.Contains(reason, backend.Cluster) }) {
				backend.Cluster = ""
			}
		}
		if err := send(must(json.Marshal(record))); err != nil {
			return err
		}
	}
}

// clusterRejections lists what the region's Envoys now say against their clusters. The caller holds mu.
func (s *Server) clusterRejections(statedRegion string) (reasons []string) {
	for _, n := range s.nodes {
		sub := n.kinds[resourcev3.ClusterType]
		if sub != nil && sub.rejection != "" && s.recorded.regionOf(n.view.region) == s.recorded.regionOf(statedRegion) {
			reasons = append(reasons, sub.rejection)
		}
	}
	slices.Sort(reasons)
	return slices.Compact(reasons)
}
