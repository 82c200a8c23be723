package xds

import "context"

// Shard is the part of a deployment that runs in one pool.
type Shard struct {
	Deployment, Pool string
	// Addresses are those of the ready replicas, as IP:port or host:port. A shard may have none.
	Addresses []string
}

// Place replaces the whole set of shards, under this config and every later one. It returns when the Envoys have it.
//
// PLACEHOLDER
func (s *Server) Place(_ context.Context, _ []Shard) error { return nil }
