package xds

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"

	"github.com/envoyproxy/go-control-plane/pkg/cache/types"
	cachev3 "github.com/envoyproxy/go-control-plane/pkg/cache/v3"
)

type digest = [sha256.Size]byte

func digestOf(item types.Resource) digest { return sha256.Sum256(must(stable.Marshal(item))) }

// versionSalt keeps a version, which Envoy shows to anyone who asks, from confirming a guessed key.
var versionSalt = rand.Text()

// versioned names resources after their content, so that no restart can reuse a version for something else.
func versioned(items []types.Resource, known map[types.Resource]digest) cachev3.Resources {
	all := sha256.New()
	all.Write([]byte(versionSalt))
	for _, item := range items {
		own, isKnown := known[item]
		if !isKnown {
			own = digestOf(item)
		}
		all.Write(own[:])
	}
	return cachev3.NewResources(hex.EncodeToString(all.Sum(nil)[:8]), items)
}

// snapshotOf serves the routes and listeners of one generation, beside the upstreams of several. Where names
// are the same, the later generation's upstream wins.
func snapshotOf(v view, options *Options, routed *generation, upstream []*generation, replicas map[string]replicaSet) *cachev3.Snapshot {
	up := newUpstreams()
	for _, g := range upstream {
		up.addAll(g.upstreamsFor(v, options))
	}
	for cluster, set := range replicas {
		if up.clusters[cluster] != nil {
			up.endpoints[cluster] = set.assignment(cluster)
		}
	}
	snapshot, front := &cachev3.Snapshot{}, routed.frontFor(v, options)
	snapshot.Resources[types.Secret] = versioned(byName(up.secrets), up.digests)
	snapshot.Resources[types.Cluster] = versioned(byName(up.clusters), up.digests)
	snapshot.Resources[types.Endpoint] = versioned(byName(up.endpoints), up.digests)
	snapshot.Resources[types.Listener], snapshot.Resources[types.Route] = front.listeners, front.routes
	return snapshot
}
