package testbed

import (
	"net"
	"strings"
	"testing"
)

// StartCluster returns the three masters of a Redis Cluster that is ready for use, and stops them when the test ends.
func (s Setup) StartCluster(t testing.TB) []*Redis {
	t.Helper()
	const size, slots = 3, 16384
	var nodes []*Redis
	for i := range size {
		// The default, 10000 above the server's own port, may be taken.
		_, busPort, _ := net.SplitHostPort(FreeAddr(t))
		node := s.StartRedis(t, "--cluster-enabled", "yes", "--cluster-port", busPort)
		node.Do("cluster", "set-config-epoch", i+1)
		node.Do("cluster", "addslotsrange", i*slots/size, (i+1)*slots/size-1)
		host, port := node.hostPort()
		for _, earlier := range nodes {
			earlier.Do("cluster", "meet", host, port, busPort)
		}
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		Eventually(t, "the cluster has formed", func() bool {
			return strings.Contains(node.client.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
		})
	}
	return nodes
}
