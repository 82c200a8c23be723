package xds

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/envoyproxy/go-control-plane/pkg/cache/types"
	cachev3 "github.com/envoyproxy/go-control-plane/pkg/cache/v3"

	"tradewind/internal/config"
	"tradewind/internal/routing"
)

// view is what sets one Envoy's resources apart from another's.
type view struct {
	// region is empty for the config's default, until a builder resolves it.
	region string
	// edge is an Envoy whose own listener leads to ours.
	edge      bool
	mutualTLS bool
}

// generation is one version of the config and the shards, with the resources built from them so far.
type generation struct {
	// config is written, with the shards in it as backends.
	written, config *config.Config
	shards          []config.Shard
	ejections       map[string]ejection
	roots           []byte
	// backendOf is keyed by cluster name.
	backendOf map[string]string
	built     map[view]*resources
}

type resources struct {
	upstreams         *upstreams
	listeners, routes cachev3.Resources
}

// newGeneration takes the ejections of the generation before, if any.
func newGeneration(written *config.Config, shards []config.Shard, before map[string]ejection) (*generation, error) {
	cfg := written.WithShards(shards)
	roots, err := loadRoots(cfg)
	g := &generation{
		written: written, config: cfg, shards: shards, ejections: ejections(cfg, before, time.Now()),
		roots: roots, backendOf: map[string]string{}, built: map[view]*resources{},
	}
	for name := range cfg.Backends {
		g.backendOf[clusterName(cfg, name)] = name
	}
	return g, err
}

func (g *generation) regionOf(stated string) string {
	if stated == "" {
		return g.config.Gateway.Region
	}
	return stated
}

// builder turns a config into the resources of one view. It has no side effects.
type builder struct {
	*generation
	options *Options
	view    view
	record  *routing.Record
}

func (g *generation) resourcesFor(v view, options *Options) *resources {
	if g.built[v] != nil {
		return g.built[v]
	}
	b := &builder{generation: g, options: options, view: v}
	b.view.region = g.regionOf(v.region)
	b.record = options.amendments.applyTo(BuildRecord(g.config, b.view.region))

	up := newUpstreams()
	up.clusters[attemptStage], up.clusters[fallbackStage] = attemptCluster(), stageCluster(fallbackStage)
	b.addExtprocs(up)
	for name, backend := range g.config.Backends {
		if b.addBackend(up, name); backend.Shard != nil {
			b.fitShard(up, name, backend.Shard)
		}
	}
	if pair := g.config.Gateway.TLS; pair != nil && !v.edge {
		up.secrets[certificateSecret] = gatewayCertificate(pair)
	}
	g.built[v] = &resources{upstreams: up, listeners: versioned(b.listeners()), routes: versioned(b.routes())}
	return g.built[v]
}

// versionSalt keeps a version, which Envoy shows to anyone who asks, from confirming a guessed key.
var versionSalt = rand.Text()

// versioned names resources after their content, so that no restart can reuse a version for something else.
func versioned(items []types.Resource) cachev3.Resources {
	digest := sha256.New()
	digest.Write([]byte(versionSalt))
	for _, item := range items {
		digest.Write(must(stable.Marshal(item)))
	}
	return cachev3.NewResources(hex.EncodeToString(digest.Sum(nil)[:8]), items)
}

// snapshotOf serves the routes and listeners of one generation, beside the upstreams of several. Where names
// are the same, the later generation's upstream wins.
func snapshotOf(v view, options *Options, routed *generation, upstream []*generation, replicas map[string]replicaSet) *cachev3.Snapshot {
	up := newUpstreams()
	for _, g := range upstream {
		up.addAll(g.resourcesFor(v, options).upstreams)
	}
	for cluster, set := range replicas {
		if up.clusters[cluster] != nil {
			up.endpoints[cluster] = set.assignment(cluster)
		}
	}
	snapshot, front := &cachev3.Snapshot{}, routed.resourcesFor(v, options)
	snapshot.Resources[types.Secret] = versioned(byName(up.secrets))
	snapshot.Resources[types.Cluster] = versioned(byName(up.clusters))
	snapshot.Resources[types.Endpoint] = versioned(byName(up.endpoints))
	snapshot.Resources[types.Listener], snapshot.Resources[types.Route] = front.listeners, front.routes
	return snapshot
}
