package testbed

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

// MasterName is what every Sentinel here calls its master.
const MasterName = "main"

// Sentinel is a master, a replica and the Sentinel that watches them. With one Sentinel no election can
// be split, which would put a failover off. Call its methods from the test's goroutine.
type Sentinel struct {
	t                        testing.TB
	master, replica, monitor *Redis
	asker                    *redis.SentinelClient
}

// StartSentinel returns a setup that is ready to fail over, and stops it when the test ends.
func StartSentinel(t testing.TB) *Sentinel {
	t.Helper()
	// A master would wait five seconds for more replicas before it fed the first.
	setup := Setup{Args: []string{"--repl-diskless-sync-delay", "0"}}
	s := &Sentinel{t: t, master: setup.StartRedis(t), replica: setup.StartRedis(t)}
	// A Sentinel looks for replicas when it starts, and then only every ten seconds.
	s.replicate()
	s.monitor = setup.StartMonitor(t, s.master)
	s.asker = redis.NewSentinelClient(&redis.Options{Addr: s.monitor.addr})
	t.Cleanup(func() { _ = s.asker.Close() })
	s.awaitReplica()
	return s
}

// StartMonitor starts one Sentinel, which may fail master over on its own word. config is lines for its file.
func (s Setup) StartMonitor(t testing.TB, master *Redis, config ...string) *Redis {
	t.Helper()
	host, port := master.hostPort()
	lines := append([]string{
		fmt.Sprintf("sentinel monitor %s %s %s 1", MasterName, host, port),
		"sentinel down-after-milliseconds " + MasterName + " 1000",
		"sentinel failover-timeout " + MasterName + " 5000",
	}, config...)
	file := filepath.Join(t.TempDir(), "sentinel.conf")
	if err := os.WriteFile(file, []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return s.start(t, []string{file, "--sentinel"})
}

// URL is the setup's redis+sentinel:// address.
func (s *Sentinel) URL() string { return "redis+sentinel://" + s.monitor.addr + "/" + MasterName }

// Master is the server that takes writes now.
func (s *Sentinel) Master() *Redis { return s.master }

// Failover kills the master and returns when the replica has been promoted. A later call first brings the
// killed server back as the replica.
func (s *Sentinel) Failover() {
	s.t.Helper()
	if s.replica.process == nil {
		s.replica.Start()
		s.replicate()
		s.awaitReplica()
	}
	s.master.Stop()
	s.master, s.replica = s.replica, s.master
	Eventually(s.t, "Sentinel has promoted the replica", func() bool {
		master := s.asker.Master(s.t.Context(), MasterName).Val()
		return net.JoinHostPort(master["ip"], master["port"]) == s.master.addr
	})
}

func (s *Sentinel) replicate() {
	s.t.Helper()
	host, port := s.master.hostPort()
	s.replica.Do("replicaof", host, port)
	Eventually(s.t, "the replica has its master's data", func() bool {
		return strings.Contains(s.replica.client.Info(s.t.Context(), "replication").Val(), "master_link_status:up")
	})
}

func (s *Sentinel) awaitReplica() {
	s.t.Helper()
	Eventually(s.t, "Sentinel knows the replica", func() bool {
		return slices.ContainsFunc(s.asker.Replicas(s.t.Context(), MasterName).Val(), func(replica map[string]string) bool {
			return replica["flags"] == "slave" && replica["runid"] != ""
		})
	})
}
