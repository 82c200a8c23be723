package xds

import (
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	leastrequestv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/load_balancing_policies/least_request/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"tradewind/internal/config"
	"tradewind/internal/placement"
	"tradewind/internal/routing"
)

const (
	// A shard counts as large from largeShard replicas, and until it has only smallShard.
	largeShard, smallShard = 5, 3
	// coverHold is how long a shard that has lost its cover waits to have it back.
	coverHold = time.Minute
)

// ejection is all that a shard's outlier settings follow. It is coarse and slow to change, because a cluster
// update closes the cluster's idle connections and forgets which replicas were ejected.
type ejection struct {
	spot, large bool
	// covered says that the deployment's other shards could absorb this one's traffic.
	covered   bool
	coverLost time.Time
}

// ejections is keyed by backend name, as before is.
func ejections(cfg *config.Config, before map[string]ejection, now time.Time) map[string]ejection {
	type group struct {
		deployment string
		scope      routing.Scope
	}
	ready := map[group]int{}
	for _, backend := range cfg.Backends {
		if shard := backend.Shard; shard != nil {
			ready[group{shard.Deployment, routing.Global}] += len(shard.Replicas)
			if scope := cfg.Regions[backend.Region].Scope; scope != routing.Global {
				ready[group{shard.Deployment, scope}] += len(shard.Replicas)
			}
		}
	}
	if len(ready) == 0 {
		return nil
	}
	bound := map[routing.Scope]bool{}
	for _, tenant := range cfg.Tenants {
		bound[tenant.Scope] = true
	}
	next := map[string]ejection{}
	for name, backend := range cfg.Backends {
		if backend.Shard == nil {
			continue
		}
		// Traffic that is bound to a scope can't be absorbed outside it.
		absorbers := group{backend.Shard.Deployment, routing.Global}
		if scope := cfg.Regions[backend.Region].Scope; bound[scope] {
			absorbers.scope = scope
		}
		own := len(backend.Shard.Replicas)
		next[name] = before[name].follow(own, ready[absorbers]-own, cfg.Pools[backend.Shard.Pool].Tier, now)
	}
	return next
}

func (e ejection) follow(own, others int, tier placement.Tier, now time.Time) ejection {
	e.spot, e.large = tier == placement.Spot, own >= largeShard || e.large && own > smallShard
	switch {
	case own == 0:
	case e.covered && 2*others < own:
		e.covered, e.coverLost = false, now
	case others >= own && now.Sub(e.coverLost) >= coverHold:
		e.covered = true
	}
	return e
}

// adjust never bounds the share that may be ejected: past such a bound, Envoy would send requests to dead replicas.
func (e ejection) adjust(outliers *clusterv3.OutlierDetection) {
	length := outliers.GetBaseEjectionTime().AsDuration()
	if e.covered {
		length *= 5
	}
	// A spot replica that fails is most often being taken away.
	if e.spot {
		length *= 2
	}
	outliers.BaseEjectionTime, outliers.MaxEjectionTime = durationpb.New(length), durationpb.New(max(6*length, outliers.GetMaxEjectionTime().AsDuration()))
	// Among many replicas, one that fails often but never twice in a row can be spared.
	if e.large {
		outliers.Interval = durationpb.New(2 * time.Second)
		outliers.EnforcingFailurePercentage, outliers.FailurePercentageThreshold = wrapperspb.UInt32(100), wrapperspb.UInt32(30)
		outliers.FailurePercentageMinimumHosts, outliers.FailurePercentageRequestVolume = wrapperspb.UInt32(1), wrapperspb.UInt32(10)
	}
}

// fitShard turns the cluster of a discovered backend into that of a shard.
func (b *builder) fitShard(to *upstreams, name string, shard *config.Shard) {
	cluster := to.clusters[clusterName(b.config, name)].(*clusterv3.Cluster)
	b.ejections[name].adjust(cluster.GetOutlierDetection())
	// The better of two random replicas would leave one idle while another is past its max_concurrency.
	cluster.LoadBalancingPolicy = &clusterv3.LoadBalancingPolicy{Policies: []*clusterv3.LoadBalancingPolicy_Policy{{
		TypedExtensionConfig: extension("envoy.load_balancing_policies.least_request",
			&leastrequestv3.LeastRequest{SelectionMethod: leastrequestv3.LeastRequest_FULL_SCAN}),
	}}}
	var endpoints []*endpointv3.Endpoint
	for _, replica := range shard.Replicas {
		endpoints = append(endpoints, &endpointv3.Endpoint{Address: addressOf(replica.Address.String()), Hostname: replica.Host})
	}
	to.addByEDS(cluster, endpoints...)
}
