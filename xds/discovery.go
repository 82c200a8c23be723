package xds

import (
	"context"
	"maps"
	"math/bits"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"tradewind/internal/config"
	"tradewind/internal/routing"
)

const (
	discoveryInterval = time.Second
	// idleWeight is that of a replica with no queue. It halves each time the queue doubles.
	idleWeight = 64
)

// replicaSet is what DNS and the collector say of one discovered backend.
type replicaSet struct {
	host, port string
	// weights is keyed by address.
	weights map[netip.Addr]uint32
}

// balanceReplicas has Envoy spread a backend's requests over its replicas and eject those that fail.
func balanceReplicas(cluster *clusterv3.Cluster) {
	cluster.LbPolicy = clusterv3.Cluster_LEAST_REQUEST
	// Envoy's default would go back to ejected replicas once half were out. Only when all are is that worth trying.
	cluster.CommonLbConfig = shunUnhealthy(1)
	cluster.OutlierDetection = &clusterv3.OutlierDetection{
		// The request's next attempt must not meet the same dead replica.
		SplitExternalLocalOriginErrors: true, ConsecutiveLocalOriginFailure: wrapperspb.UInt32(1),
		Consecutive_5Xx: wrapperspb.UInt32(2), MaxEjectionPercent: wrapperspb.UInt32(100),
		EnforcingSuccessRate: wrapperspb.UInt32(0), EnforcingLocalOriginSuccessRate: wrapperspb.UInt32(0),
		Interval: durationpb.New(time.Second), BaseEjectionTime: durationpb.New(2 * time.Second), MaxEjectionTime: durationpb.New(30 * time.Second),
	}
}

func (set replicaSet) assignment(cluster string) *endpointv3.ClusterLoadAssignment {
	addresses := slices.SortedFunc(maps.Keys(set.weights), netip.Addr.Compare)
	var endpoints []*endpointv3.Endpoint
	for _, address := range addresses {
		endpoints = append(endpoints, &endpointv3.Endpoint{Address: addressOf(net.JoinHostPort(address.String(), set.port)), Hostname: set.host})
	}
	assigned := assignment(cluster, endpoints...)
	for i, endpoint := range assigned.GetEndpoints()[0].GetLbEndpoints() {
		endpoint.LoadBalancingWeight = wrapperspb.UInt32(set.weights[addresses[i]])
	}
	return assigned
}

// Discover follows the addresses of the backends that have discover: dns, and steers Envoy away from the replicas
// that have a queue, until ctx ends. readings returns the collector's latest.
func (s *Server) Discover(ctx context.Context, readings func() routing.Readings) {
	for ticks := time.Tick(discoveryInterval); ; {
		select {
		case <-ticks:
			s.discover(ctx, s.Config(), sync.OnceValue(readings))
			s.refreshShards(ctx)
		case <-ctx.Done():
			return
		}
	}
}

func (s *Server) discover(ctx context.Context, cfg *config.Config, readings func() routing.Readings) {
	lookups, cancel := context.WithTimeout(ctx, discoveryInterval)
	defer cancel()
	var group sync.WaitGroup
	var changed bool
	for name, backend := range cfg.Backends {
		if !backend.Discover || backend.Shard != nil {
			continue
		}
		group.Go(func() {
			addresses, err := backend.Replicas(lookups)
			if resolverFailed(err) {
				return
			}
			set, cluster := weigh(backend, addresses, readings().Backends[name].Queue), clusterName(cfg, name)
			s.mu.Lock()
			defer s.mu.Unlock()
			before, known := s.replicas[cluster]
			if !known || len(before.weights) != len(set.weights) {
				s.options.Log.Info("replicas discovered", "backend", name, "count", len(set.weights))
			}
			s.replicas[cluster], changed = set, changed || !maps.Equal(before.weights, set.weights)
		})
	}
	if group.Wait(); changed {
		if err := s.publish(ctx, s.announce); err != nil && ctx.Err() == nil {
			s.options.Log.Error("discovered replicas could not be served", "error", err)
		}
	}
}

func weigh(backend config.Backend, addresses []netip.Addr, queue *routing.QueueReading) replicaSet {
	set := replicaSet{host: backend.URL.Host, port: backend.Port(), weights: map[netip.Addr]uint32{}}
	for _, address := range addresses {
		set.weights[address] = max(uint32(idleWeight)>>bits.Len(uint(queue.WaitingAt(address.String()))), 1)
	}
	return set
}

// replicaCounts is keyed by cluster name. The caller holds mu.
func (s *Server) replicaCounts() map[string]int {
	counts := make(map[string]int, len(s.replicas))
	for cluster, set := range s.replicas {
		counts[cluster] = len(set.weights)
	}
	return counts
}

func noReadings() routing.Readings { return routing.Readings{} }
