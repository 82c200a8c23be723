package e2e

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

const scoresKey = "tradewind:v1:{default}:board:scores"

// loadedGateway has two extprocs on one Redis, steady traffic, and a stream that stays open.
type loadedGateway struct {
	*rig.Gateway
	t      *testing.T
	served atomic.Int64
	// finish stops the traffic and reads the stream to its end.
	finish func()
}

func startLoaded(t *testing.T, redisURL string) *loadedGateway {
	release := make(chan struct{})
	holder := rig.StartScripted(t, func(w http.ResponseWriter, _ rig.Request) {
		sendEvents(w, chatToken("before"))
		awaitOrEnd(t, release)
		sendEvents(w, chatToken("after"), chatEnd)
	})
	g := &loadedGateway{t: t, Gateway: rig.Start(t, rig.Options{Extprocs: 2, Env: []string{"TRADEWIND_REDIS=" + redisURL}, Config: `
redis: {env: TRADEWIND_REDIS}
backends: {a: {url: "` + rig.StartMock(t, mock.Options{}).URL + `"}, holder: {url: "` + holder.URL + `"}}
models: {m: {targets: [{backend: a}]}, held: {targets: [{backend: holder}]}}`})}
	stream := openStream(t, g.Gateway, rig.ChatPath, rig.ChatBody("held", true))
	expectNext(t, stream, chatToken("before"))

	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	t.Cleanup(clients.Wait)
	for _, ask := range []func(string, ...string) rig.Reply{g.Chat, g.Stream} {
		clients.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
				if reply := ask("m"); (reply.Err != nil || reply.Status != http.StatusOK) && t.Context().Err() == nil {
					t.Errorf("a request failed: %v", reply)
				}
				g.served.Add(1)
			}
		})
	}
	g.finish = func() {
		stop()
		clients.Wait()
		close(release)
		expectNext(t, stream, chatToken("after")+chatEnd)
	}
	return g
}

// awaitLocal waits until no replica thinks itself shared, and then for requests to be served in that state.
func (g *loadedGateway) awaitLocal() {
	g.t.Helper()
	rig.Eventually(g.t, "no replica is shared", func() bool { return g.Metric("tradewind_state_shared") == 0 })
	before := g.served.Load()
	rig.Eventually(g.t, "requests are served", func() bool { return g.served.Load() > before+100 })
	if shared := g.Metric("tradewind_state_shared"); shared != 0 {
		g.t.Errorf("%v replicas think themselves shared", shared)
	}
}

// awaitShared waits until every part writes to server, and each replica counts requests that only the other served.
func (g *loadedGateway) awaitShared(server *testbed.Redis) {
	g.t.Helper()
	served := g.Metric("tradewind_attempts_total", `backend="a"`)
	rig.Eventually(g.t, "both replicas and the collector report", func() bool {
		return g.Metric("tradewind_state_shared") == 2 && server.Do("hlen", scoresKey) == int64(2) &&
			server.Do("hlen", "tradewind:v1:{default}:board:probes") == int64(1)
	})
	for _, e := range g.Extprocs {
		rig.Eventually(g.t, "a replica has the other's samples", func() bool {
			samples := e.Metric("tradewind_target_samples", `backend="a"`)
			return samples >= served && samples > e.Metric("tradewind_attempts_total", `backend="a"`)
		})
	}
}

// expectLog checks that each replica has logged about Redis one line for each of want, and no other.
func (g *loadedGateway) expectLog(want ...string) {
	g.t.Helper()
	for _, e := range g.Extprocs {
		var lines []string
		rig.Eventually(g.t, "the log has caught up", func() bool {
			lines = slices.DeleteFunc(strings.Split(e.Output.String(), "\n"), func(line string) bool {
				return !strings.Contains(strings.ToLower(line), "redis")
			})
			return len(lines) >= len(want)
		})
		if !slices.EqualFunc(lines, want, strings.Contains) {
			g.t.Errorf("want lines with %q, got:\n%s", want, strings.Join(lines, "\n"))
		}
	}
}

const redisLost, redisBack = "Redis can't be used", "Redis is back"

func TestRedisOutagesFailNoRequest(t *testing.T) {
	t.Parallel()
	server := testbed.StartRedis(t)
	server.Stop()
	g := startLoaded(t, server.URL())
	limitMemory := func(bytes int) func() { return func() { server.Do("config", "set", "maxmemory", bytes) } }

	var log []string
	for _, outage := range []struct {
		name, logged string
		begin, end   func()
	}{
		{"late to start", redisLost, func() {}, server.Start},
		{"paused", redisLost, server.Freeze, server.Thaw},
		{"restarted empty", redisLost, server.Stop, server.Start},
		{"full", "the server is full", limitMemory(1), limitMemory(0)},
	} {
		t.Log("Redis is", outage.name)
		outage.begin()
		g.awaitLocal()
		outage.end()
		g.awaitShared(server)
		log = append(log, outage.logged, redisBack)
		g.expectLog(log...)
	}

	t.Log("Redis is flushed, which is no change of state")
	server.Do("flushall")
	g.awaitShared(server)
	g.expectLog(log...)
	g.finish()
}

func TestSentinelFailoverFailsNoRequest(t *testing.T) {
	t.Parallel()
	setup := testbed.StartSentinel(t)
	g := startLoaded(t, setup.URL())
	g.awaitShared(setup.Master())

	setup.Master().Stop()
	rig.Eventually(t, "no replica is shared", func() bool { return g.Metric("tradewind_state_shared") == 0 })
	setup.Failover()
	// What the old master passed on must not pass for new reports.
	setup.Master().Do("flushall")
	g.awaitShared(setup.Master())
	g.expectLog(redisLost, redisBack)
	g.finish()
}

func TestFullRedisIsStillRead(t *testing.T) {
	t.Parallel()
	server := testbed.StartRedis(t)
	server.Do("hset", scoresKey, "planted", "")
	server.Do("hset", "tradewind:v1:{default}:board:probes", "region:here", "unreadable")
	server.Do("config", "set", "maxmemory", 1)
	config := inOrder("", rig.StartMock(t, mock.Options{})) + "gateway: {region: here}\nregions: {here: {scope: US}}"
	e := rig.StartWithoutEnvoy(t, rig.Options{Config: config, Redis: server}).Extprocs[0]

	e.AwaitOutput("the server is full")
	rig.Eventually(t, "both boards are read, and the bad report is removed", func() bool {
		return e.Metric("tradewind_bad_reports_total") == 2 && server.Do("hlen", scoresKey) == int64(0)
	})
	if e.Metric("tradewind_state_shared") != 0 {
		t.Error("a replica that can't write thinks itself shared")
	}
}

func TestStoppingReplicaLeavesRedis(t *testing.T) {
	t.Parallel()
	server := testbed.StartRedis(t)
	g := rig.StartWithoutEnvoy(t, rig.Options{Config: inOrder("", rig.StartMock(t, mock.Options{})), Extprocs: 2, Redis: server})
	rig.Eventually(t, "both report", func() bool { return server.Do("hlen", scoresKey) == int64(2) })

	if code, left := g.Extprocs[0].Stop(), server.Do("hlen", scoresKey); code != 0 || left != int64(1) {
		t.Errorf("the replica ended with code %d and left %v reports, want 0 and the other's", code, left)
	}
	server.Freeze()
	for _, part := range []*rig.Process{g.Extprocs[1].Process, g.XDS} {
		if code := part.Stop(); code != 0 {
			t.Errorf("with Redis frozen, %s ended with code %d", part.Args[0], code)
		}
	}
}
