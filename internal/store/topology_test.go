package store_test

import (
	"context"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"tradewind/internal/store"
	"tradewind/internal/testbed"
)

// password has every character that a URL gives a meaning.
const password = "hunter2/?#@%&+:,"

var credentials = url.UserPassword("tradewind", password).String() + "@"

// documentedUser returns the ACL line that docs/redis.md gives for a user, with our password.
func documentedUser(t *testing.T, name string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/redis.md")
	must(t, err)
	line := regexp.MustCompile(`(?m)^user ` + name + ` .*$`).Find(page)
	if line == nil {
		t.Fatalf("docs/redis.md has no ACL line for %s", name)
	}
	return strings.Replace(string(line), "PASSWORD", password, 1)
}

// guarded is a setup with mutual TLS and the documented user, and the URL options that reach it.
func guarded(t *testing.T) (setup testbed.Setup, options string) {
	c := testbed.NewCertificate(t)
	return testbed.Setup{TLS: c, Args: strings.Fields("--" + documentedUser(t, "tradewind"))},
		"?" + url.Values{"ca_file": {c.CertFile}, "cert_file": {c.CertFile}, "key_file": {c.KeyFile}}.Encode()
}

func guardedSingle(t *testing.T) (store.Store, []*testbed.Redis) {
	setup, options := guarded(t)
	server := setup.StartRedis(t)
	s := open(t, "rediss://"+credentials+server.Addr()+"/3"+options+"&server_name="+testbed.CertificateName)
	wantDatabase3(t, s, server)
	return s, []*testbed.Redis{server}
}

func guardedSentinel(t *testing.T) (store.Store, []*testbed.Redis) {
	setup, options := guarded(t)
	master := setup.StartRedis(t)
	monitor := setup.StartMonitor(t, master, documentedUser(t, "tradewind-sentinel"))
	monitor.Do("acl", "setuser", "default", "off")
	s := open(t, "rediss+sentinel://"+credentials+testbed.FreeAddr(t)+","+monitor.Addr()+"/"+testbed.MasterName+"/3"+options+
		"&sentinel_username=tradewind-sentinel&sentinel_password="+url.QueryEscape(password))
	wantDatabase3(t, s, master)
	if denied := monitor.Do("acl", "log").([]any); len(denied) > 0 {
		t.Errorf("the documented ACL denied %v", denied)
	}
	return s, []*testbed.Redis{master}
}

func guardedCluster(t *testing.T) (store.Store, []*testbed.Redis) {
	setup, options := guarded(t)
	nodes := setup.StartCluster(t)
	return open(t, "rediss+cluster://"+credentials+testbed.FreeAddr(t)+","+nodes[0].Addr()+options), nodes
}

func wantDatabase3(t *testing.T, s store.Store, server *testbed.Redis) {
	t.Helper()
	must(t, exchange(t, s))
	if keyspace := server.Client().Info(t.Context(), "keyspace").Val(); !strings.Contains(keyspace, "db3:keys=1") {
		t.Errorf("the board is not in database 3:\n%s", keyspace)
	}
}

// exchange has the deadline that a replica gives it.
func exchange(t *testing.T, s store.Store) error {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	return everyCall(s)["Exchange"](ctx)
}

func awaitUsable(t *testing.T, s store.Store) {
	t.Helper()
	testbed.Eventually(t, "the store works", func() bool { return exchange(t, s) == nil })
}

func TestContractHoldsThroughAFailover(t *testing.T) {
	t.Parallel()
	setup := testbed.StartSentinel(t)
	s := open(t, setup.URL())
	wantContract(t, func() store.Store { return emptied(s, setup.Master()) })
	setup.Failover()
	testbed.Eventually(t, "leases work", func() bool { return everyCall(s)["Lease"](t.Context()) == nil })
	awaitUsable(t, s)
	wantContract(t, func() store.Store { return emptied(s, setup.Master()) })
}

func TestFrozenSentinelIsPassedOver(t *testing.T) {
	t.Parallel()
	setup, options := guarded(t)
	master := setup.StartRedis(t)
	first, second := setup.StartMonitor(t, master), setup.StartMonitor(t, master)
	second.Stop()
	s := open(t, "rediss+sentinel://"+credentials+first.Addr()+","+second.Addr()+"/"+testbed.MasterName+options+"&dial_timeout=500ms")
	awaitUsable(t, s)

	second.Start()
	first.Freeze()
	// Only a new connection asks a Sentinel.
	master.Do("client", "kill", "user", "tradewind")
	awaitUsable(t, s)
	if clients := second.Do("client", "list").(string); !strings.Contains(clients, "sub=2") {
		t.Errorf("the store does not follow the second Sentinel, whose clients are:\n%s", clients)
	}
}

func TestCluster(t *testing.T) {
	t.Parallel()
	nodes := testbed.Setup{}.StartCluster(t)
	s := open(t, "redis+cluster://"+nodes[0].Addr())
	must(t, exchange(t, s))
	at := slices.IndexFunc(nodes, func(node *testbed.Redis) bool { return node.Do("dbsize") == int64(1) })
	owner, others := nodes[at], slices.Concat(nodes[:at], nodes[at+1:])

	wantCause(t, others[0].URL(), "needs a redis+cluster:// URL")

	// To a client, this is what a failover from a hung master looks like.
	owner.Freeze()
	slot, heir := others[0].Do("cluster", "keyslot", fleet), others[0].Do("cluster", "myid")
	for _, node := range others {
		node.Do("cluster", "setslot", slot, "node", heir)
	}
	awaitUsable(t, s)
}

func TestFailuresNameTheirCause(t *testing.T) {
	t.Parallel()
	plain := testbed.StartRedis(t, "--user", "tradewind", "on", ">"+password, "~*", "+@read")
	monitor := testbed.Setup{}.StartMonitor(t, plain)
	host, port, _ := net.SplitHostPort(testbed.FreeAddr(t))
	replica := testbed.StartRedis(t, "--replicaof", host, port)
	withoutAuth := testbed.StartRedis(t, "--rename-command", "auth", "", "--rename-command", "hello", "")
	setup, options := guarded(t)
	secure := setup.StartRedis(t)

	for address, cause := range map[string]string{
		replica.URL():                     "read-only replica",
		monitor.URL():                     "a Sentinel needs a redis+sentinel:// URL",
		"redis+cluster://" + plain.Addr(): "not a Cluster node",
		"redis+sentinel://" + monitor.Addr() + "/other":            "no master by the name",
		"redis://tradewind:hunter2@" + plain.Addr():                "password is missing or wrong",
		"redis://" + credentials + plain.Addr():                    "ACL denies",
		"redis://" + credentials + withoutAuth.Addr():              "lacks a command",
		"rediss://" + secure.Addr():                                "not trusted",
		"rediss://" + secure.Addr() + options + "&server_name=bad": "not trusted",
	} {
		wantCause(t, address, cause)
	}
}

func wantCause(t *testing.T, address, cause string) {
	t.Helper()
	err := everyCall(open(t, address))["Exchange"](t.Context())
	if !strings.Contains(store.Cause(err), cause) || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("%s gave %v, want %q and no password", address, err, cause)
	}
}

func TestRenewedCertificatesNeedNoRestart(t *testing.T) {
	t.Parallel()
	old, options := guarded(t)
	renewed, _ := guarded(t)
	s := open(t, "rediss://"+renewed.StartRedis(t).Addr()+options)
	if exchange(t, s) == nil {
		t.Fatal("a certificate from another authority was accepted")
	}
	must(t, os.Rename(renewed.TLS.CertFile, old.TLS.CertFile))
	must(t, os.Rename(renewed.TLS.KeyFile, old.TLS.KeyFile))
	awaitUsable(t, s)
}
