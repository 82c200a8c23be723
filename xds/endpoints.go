package xds

import (
	"maps"
	"slices"
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	dnsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/clusters/dns/v3"
	"github.com/envoyproxy/go-control-plane/pkg/cache/types"
	"google.golang.org/protobuf/types/known/durationpb"
)

// upstreams are the resources that must be in Envoy before any route or pick names them. Each is keyed by name.
type upstreams struct {
	secrets, clusters, endpoints map[string]types.Resource
	// digests spare each snapshot the encoding of every resource.
	digests map[types.Resource]digest
}

func newUpstreams() *upstreams {
	return &upstreams{
		secrets: map[string]types.Resource{}, clusters: map[string]types.Resource{}, endpoints: map[string]types.Resource{},
		digests: map[types.Resource]digest{},
	}
}

// addAll replaces what has the same name. A shard that has lost its last replica keeps it as long as the older
// upstreams are served, for the picks that were made before.
func (u *upstreams) addAll(other *upstreams) {
	maps.Copy(u.digests, other.digests)
	maps.Copy(u.secrets, other.secrets)
	maps.Copy(u.clusters, other.clusters)
	for name, assigned := range other.endpoints {
		if u.endpoints[name] == nil || len(assigned.(*endpointv3.ClusterLoadAssignment).GetEndpoints()[0].GetLbEndpoints()) > 0 {
			u.endpoints[name] = assigned
		}
	}
}

// addByEDS lets a cluster's addresses change without resetting its connections.
func (u *upstreams) addByEDS(cluster *clusterv3.Cluster, endpoints ...*endpointv3.Endpoint) {
	cluster.ClusterDiscoveryType = &clusterv3.Cluster_Type{Type: clusterv3.Cluster_EDS}
	cluster.EdsClusterConfig = &clusterv3.Cluster_EdsClusterConfig{EdsConfig: fromADS()}
	u.clusters[cluster.GetName()], u.endpoints[cluster.GetName()] = cluster, assignment(cluster.GetName(), endpoints...)
}

// addByDNS has Envoy resolve the endpoints' names.
func (u *upstreams) addByDNS(cluster *clusterv3.Cluster, dns *dnsv3.DnsCluster, endpoints ...*endpointv3.Endpoint) {
	// A name that failed to resolve, such as that of a server still starting, is soon asked for again.
	dns.DnsFailureRefreshRate = &dnsv3.DnsCluster_RefreshRate{BaseInterval: durationpb.New(250 * time.Millisecond), MaxInterval: durationpb.New(2 * time.Second)}
	cluster.ClusterDiscoveryType = &clusterv3.Cluster_ClusterType{
		ClusterType: &clusterv3.Cluster_CustomClusterType{Name: "envoy.cluster.dns", TypedConfig: pack(dns)},
	}
	cluster.LoadAssignment = assignment(cluster.GetName(), endpoints...)
	u.clusters[cluster.GetName()] = cluster
}

func assignment(cluster string, endpoints ...*endpointv3.Endpoint) *endpointv3.ClusterLoadAssignment {
	group := &endpointv3.LocalityLbEndpoints{}
	for _, endpoint := range endpoints {
		group.LbEndpoints = append(group.LbEndpoints, &endpointv3.LbEndpoint{HostIdentifier: &endpointv3.LbEndpoint_Endpoint{Endpoint: endpoint}})
	}
	return &endpointv3.ClusterLoadAssignment{ClusterName: cluster, Endpoints: []*endpointv3.LocalityLbEndpoints{group}}
}

func byName(resources map[string]types.Resource) (sorted []types.Resource) {
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		sorted = append(sorted, resources[name])
	}
	return sorted
}
