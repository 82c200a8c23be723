package fleet

import (
	"errors"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tradewind/internal/admin"
	"tradewind/internal/config"
)

func TestAListThatIgnoresThePoolStopsNothing(t *testing.T) {
	text, want := pools(listedCommands, "va virginia 2 1", "fr frankfurt 2 2")+oss(2, "spread: 1"), tally{"oss@va": 2}
	simulate(t, text, want, func(t *testing.T, w *world, n *node) {
		w.with(func() { w.listsAll = true })
		// With the state lost, only the names say which pool a machine is in.
		n.crash()
		w.flush()
		n = w.start(t.TempDir())
		w.expectCalm(2 * time.Minute)
		if n.expectEvent("Pool fr lists 2 replicas of another pool or fleet"); !maps.Equal(n.serving(), want) {
			t.Errorf("it serves %v", n.serving())
		}
	})
}

func TestAMachineThatTwoPoolsListIsAdoptedOnce(t *testing.T) {
	rows := pools(listedCommands, "va virginia 1 1", "ia iowa 1 1")
	simulate(t, rows+oss(0, ""), tally{}, func(_ *testing.T, w *world, n *node) {
		w.with(func() {
			w.listsAll, w.machines["mine"] = true, &machine{name: "mine", deployment: "oss", pool: "va", address: "mine.test:1"}
		})
		w.edit(rows + oss(1, ""))
		w.expectCalm(2 * time.Minute)
		n.await("it to serve", func() bool { return n.serves("mine.test:1") })
	})
}

func TestAReplicaThatLoadedWhileXDSWasAwayIsKept(t *testing.T) {
	rows := pools(commands, "va virginia 1 1")
	simulate(t, rows+oss(0, ""), tally{}, func(_ *testing.T, w *world, n *node) {
		w.edit(rows + oss(1, ""))
		n.await("a failed probe", func() bool {
			shards := n.report().Deployments[0].Shards
			return len(shards) > 0 && len(shards[0].Replicas) > 0 && strings.HasSuffix(shards[0].Replicas[0].Problem, "does not answer")
		})
		n.crash()
		time.Sleep(time.Hour)
		n = w.start(n.folder)
		w.expectCalm(time.Minute)
		n.settle(tally{"oss@va": 1}, 1)
	})
}

func TestAMendedStopCommandStopsARemovedDeployment(t *testing.T) {
	broken := pools(strings.Replace(commands, "[stop]", "[broken]", 1), "va virginia 1 1")
	simulate(t, broken+oss(1, ""), tally{"oss@va": 1}, func(_ *testing.T, w *world, n *node) {
		w.edit(broken)
		n.expectEvent("failing to stop, and may still be paid for")
		w.edit(pools(commands, "va virginia 1 1"))
		n.settle(tally{}, 0)
	})
}

func TestACommandThatOnlyRedisNamesIsNotRun(t *testing.T) {
	simulate(t, beforeMove, tally{"oss@va": 2}, func(t *testing.T, w *world, n *node) {
		n.crash()
		w.edit(pools(strings.Replace(commands, "[stop]", "[halt]", 1), "ia iowa 2 5"))
		fresh := w.start(t.TempDir())
		w.expectCalm(time.Minute)
		fresh.expectEvent("its driver has never been in this xds's config")
		w.edit(pools(commands, "va virginia 0 1"))
		fresh.settle(tally{}, 0)
	})
}

func TestTheNextLeaseHolderStopsARemovedPool(t *testing.T) {
	simulate(t, beforeMove, tally{"oss@va": 2}, func(t *testing.T, w *world, n *node) {
		next := w.start(t.TempDir())
		time.Sleep(time.Second)
		n.crash()
		w.edit("")
		next.settle(tally{}, 0)
	})
}

func TestNothingIsForgottenFromAStaleCopy(t *testing.T) {
	simulate(t, beforeMove, tally{"oss@va": 2}, func(t *testing.T, w *world, n *node) {
		w.outage.Store(true)
		_, err := n.Keeper.Forget(t.Context(), Forgetting{"oss", "va"})
		if refusal, refused := errors.AsType[*admin.Refusal](err); !refused || refusal.Status != http.StatusServiceUnavailable {
			t.Errorf("got %v", err)
		}
	})
}

func TestAPodThatOutlivesItsGracePeriodIsFailingToStop(t *testing.T) {
	for graceLeft, stuck := range map[time.Duration]bool{time.Minute: false, -2 * terminationSlack: true} {
		var p pod
		p.DeletionTimestamp = new(metav1.NewTime(time.Now().Add(graceLeft)))
		if i := p.instance(&config.KubernetesDriver{}); (i.stopFailure != "") != stuck {
			t.Errorf("with %v of grace left: %+v", graceLeft, i)
		}
	}
}
