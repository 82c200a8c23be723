package xds

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"time"

	"tradewind/internal/config"
)

// Shard is the part of a deployment that runs in one pool.
type Shard struct {
	Deployment, Pool string
	// Region is where the replicas were started. Empty means the pool's, as the config has it.
	Region string
	// Addresses are those of the ready replicas, as IP:port or host:port. A shard may have none.
	Addresses []string
}

// Place replaces the whole set of shards, under this config and every later one. It returns when the Envoys have it.
// After an error, the set before stays in force.
func (s *Server) Place(ctx context.Context, shards []Shard) error {
	placed, err := parseShards(shards)
	if err != nil {
		return err
	}
	s.placing.Lock()
	defer s.placing.Unlock()
	if err := s.place(ctx, placed); err != nil {
		return err
	}
	s.placed = placed
	return nil
}

// refreshShards follows the replicas' host names, and the outlier settings that have waited out their hold.
func (s *Server) refreshShards(ctx context.Context) {
	s.placing.Lock()
	defer s.placing.Unlock()
	if err := s.place(ctx, s.placed); err != nil && ctx.Err() == nil {
		s.options.Log.Error("the shards could not be served", "error", err)
	}
}

// place needs placing held.
func (s *Server) place(ctx context.Context, placed []config.Shard) error {
	shards := s.resolved.fillIn(ctx, placed)
	s.rollout.Lock()
	defer s.rollout.Unlock()
	now := s.routed
	if reflect.DeepEqual(shards, now.shards) && maps.Equal(ejections(now.config, now.ejections, time.Now()), now.ejections) {
		return nil
	}
	return s.rollOut(ctx, now.written, shards)
}

// parseShards sorts the shards and their replicas. A replica that goes by name has only its port for an address.
func parseShards(shards []Shard) (parsed []config.Shard, err error) {
	seen := map[string]bool{}
	for _, given := range shards {
		shard := config.Shard{Deployment: given.Deployment, Pool: given.Pool, Region: given.Region}
		if seen[shard.Name()] {
			return nil, fmt.Errorf("the shard %s is given twice", shard.Name())
		}
		seen[shard.Name()] = true
		for _, address := range slices.Compact(slices.Sorted(slices.Values(given.Addresses))) {
			host, portText, _ := net.SplitHostPort(address)
			port, err := strconv.ParseUint(portText, 10, 16)
			if host == "" || err != nil || port == 0 {
				return nil, fmt.Errorf("the shard %s has a replica at %q, which is not a host and a port", shard.Name(), address)
			}
			ip, _ := netip.ParseAddr(host)
			shard.Replicas = append(shard.Replicas, config.Replica{Host: address, Address: netip.AddrPortFrom(ip.Unmap(), uint16(port))})
		}
		parsed = append(parsed, shard)
	}
	slices.SortFunc(parsed, func(a, b config.Shard) int {
		return cmp.Or(cmp.Compare(a.Deployment, b.Deployment), cmp.Compare(a.Pool, b.Pool))
	})
	return parsed, nil
}
