package fleet

import (
	"errors"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"tradewind/internal/admin"
)

const manual = "ready_timeout: 1m, lost_after: 10s"

func (w *world) boot(pool, address string) {
	w.with(func() { w.machines[address] = &machine{deployment: "oss", pool: pool, address: address} })
}

func (n *node) register(pool, address string) {
	n.world.t.Helper()
	n.world.boot(pool, address)
	if _, err := n.Register(n.world.t.Context(), Endpoint{"oss", pool, address}); err != nil {
		n.world.t.Fatal(err)
	}
}

func (n *node) awaitServing(want tally) {
	n.world.t.Helper()
	n.await("the replicas to serve", func() bool { return maps.Equal(n.serving(), want) })
}

func TestRegisteredEndpointsServeLastAndDrain(t *testing.T) {
	simulate(t, pools(manual, "va virginia 2 1")+oss(2, ""), tally{}, func(t *testing.T, w *world, n *node) {
		time.Sleep(10 * time.Minute) // Long after the plan has given up waiting.
		n.register("va", "a.test:1")
		n.crash()
		w.flush()
		n = w.start(n.folder)
		n.register("va", "b.test:1")
		n.awaitServing(tally{"oss@va": 2})

		w.each("va", func(m *machine) { m.busyUntil = time.Now().Add(time.Minute) })
		if _, err := n.Remove(t.Context(), Removal{"HTTP://A.test:1/"}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(50 * time.Second)
		if n.serves("a.test:1") || n.report().Deployments[0].Draining != 1 {
			t.Errorf("%+v", n.report())
		}
		n.expectEvent("stop a.test:1 yourself")
	})
}

func TestASpareInAnotherPoolTakesOver(t *testing.T) {
	text := pools(manual+", endpoints: {oss: a.test:1}", "va virginia 1 1") +
		strings.TrimPrefix(pools(manual+", endpoints: {oss: [c.test:1]}", "or oregon 1 3"), "pools:\n") +
		strings.TrimPrefix(pools(manual, "ia iowa 1 2"), "pools:\n") + oss(1, "")
	simulate(t, text, tally{}, func(t *testing.T, w *world, n *node) {
		w.boot("va", "a.test:1")
		w.boot("or", "c.test:1")
		n.awaitServing(tally{"oss@va": 1})
		w.each("va", func(m *machine) { m.dead = true })
		began := time.Now()
		if n.awaitServing(tally{"oss@or": 1}); time.Since(began) > 10*time.Second {
			t.Errorf("it took %v", time.Since(began))
		}
		// The plan now waits for Iowa, which is cheaper and where nobody starts anything.
		for range 100 {
			if time.Sleep(time.Second); !n.serves("c.test:1") {
				t.Fatal(n.story())
			}
		}
	})
}

func TestAnAddressInTwoPoolsServesInNeither(t *testing.T) {
	text := pools(manual+", endpoints: {oss: a.test:1}", "va virginia 1 1", "fr frankfurt 1 1") + oss(2, "")
	simulate(t, text, tally{}, func(t *testing.T, w *world, n *node) {
		w.boot("va", "a.test:1")
		n.await("the refusal", func() bool {
			if n.serves("a.test:1") {
				t.Fatal(n.story())
			}
			return strings.Contains(n.story(), "another replica has the address a.test:1")
		})
	})
}

func TestBadRegistrationsAreRefused(t *testing.T) {
	text := pools(manual, "va virginia 1 1", "ia iowa 1 1", "fr frankfurt 1 1") +
		strings.TrimPrefix(pools(commands, "tx texas 0 1"), "pools:\n") + oss(1, "scope: US")
	simulate(t, text, tally{}, func(t *testing.T, _ *world, n *node) {
		n.register("va", "a.test:1")
		for _, c := range []struct {
			Endpoint
			status int
			says   string
		}{
			{Endpoint{"oss", "va", "b.test"}, http.StatusBadRequest, "host:port"},
			{Endpoint{"oss", "va", "b.test:1/v1"}, http.StatusBadRequest, "no path"},
			{Endpoint{"oss", "va", "https://b.test:1"}, http.StatusBadRequest, "plain HTTP"},
			{Endpoint{"os", "va", "b.test:1"}, http.StatusNotFound, `no deployment "os"`},
			{Endpoint{"oss", "v", "b.test:1"}, http.StatusNotFound, `no pool "v"`},
			{Endpoint{"oss", "tx", "b.test:1"}, http.StatusConflict, "command driver"},
			{Endpoint{"oss", "fr", "b.test:1"}, http.StatusConflict, "scope"},
			{Endpoint{"oss", "ia", "a.test:1"}, http.StatusConflict, "registered for oss in va"},
		} {
			_, err := n.Register(t.Context(), c.Endpoint)
			if refusal, refused := errors.AsType[*admin.Refusal](err); !refused || refusal.Status != c.status || !strings.Contains(refusal.Message, c.says) {
				t.Errorf("%v: %v", c.Endpoint, err)
			}
		}
		if listed, _ := n.Endpoints(t.Context(), nil); len(listed.Endpoints) != 1 {
			t.Errorf("%v are registered", listed)
		}
	})
}

func TestAPoolThatIsGoneForGoodCanBeForgotten(t *testing.T) {
	simulate(t, beforeMove, tally{"oss@va": 2}, func(t *testing.T, w *world, n *node) {
		if _, err := n.Keeper.Forget(t.Context(), Forgetting{"oss", "va"}); err == nil {
			t.Error("ready replicas were forgotten")
		}
		w.with(func() { w.down["va"] = true })
		w.edit(pools(commands, "ia iowa 2 5") + oss(2, ""))
		n.expectEvent("failing to stop")
		time.Sleep(time.Minute)
		if _, err := n.Keeper.Forget(t.Context(), Forgetting{"oss", "va"}); err != nil {
			t.Fatal(err)
		}
		n.await("one shard", func() bool { return len(n.report().Deployments[0].Shards) == 1 })
	})
}
