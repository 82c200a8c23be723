package xds

import (
	"crypto/sha256"
	"encoding/json"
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
	upstreams map[view]*upstreams
	fronts    map[view]*front
}

// front is what leads requests to the upstreams.
type front struct {
	listeners, routes cachev3.Resources
	// record is the one that they were built from, under these amendments.
	record     digest
	amendments *amendments
}

// newGeneration takes the ejections of the generation before, if any.
func newGeneration(written *config.Config, shards []config.Shard, before map[string]ejection) (*generation, error) {
	cfg := written.WithShards(shards)
	roots, err := loadRoots(cfg)
	g := &generation{
		written: written, config: cfg, shards: shards, ejections: ejections(cfg, before, time.Now()),
		roots: roots, backendOf: map[string]string{}, upstreams: map[view]*upstreams{}, fronts: map[view]*front{},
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
	// record is nil while upstreams are built, since no amendment may change those.
	record *routing.Record
}

func (g *generation) builderFor(v view, options *Options) *builder {
	v.region = g.regionOf(v.region)
	return &builder{generation: g, options: options, view: v}
}

func (g *generation) upstreamsFor(v view, options *Options) *upstreams {
	if g.upstreams[v] != nil {
		return g.upstreams[v]
	}
	b, up := g.builderFor(v, options), newUpstreams()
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
	for _, kind := range []map[string]types.Resource{up.secrets, up.clusters, up.endpoints} {
		for _, item := range kind {
			up.digests[item] = digestOf(item)
		}
	}
	g.upstreams[v] = up
	return up
}

// frontFor builds the listeners and routes again only for an amendment that could show in them.
func (g *generation) frontFor(v view, options *Options) *front {
	built := g.fronts[v]
	if built != nil && built.amendments == options.amendments {
		return built
	}
	b := g.builderFor(v, options)
	b.record = options.amendments.applyTo(BuildRecord(g.config, b.view.region))
	b.record.Statement = routing.Statement{}
	if record := sha256.Sum256(must(json.Marshal(b.record))); built == nil || built.record != record {
		built = &front{record: record, listeners: versioned(b.listeners(), nil), routes: versioned(b.routes(), nil)}
	}
	built.amendments, g.fronts[v] = options.amendments, built
	return built
}
