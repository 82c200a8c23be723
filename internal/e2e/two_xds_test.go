package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

type xdsReplica struct {
	*rig.Process
	admin string
}

// startTwoXDS gives Envoy and both extprocs both replicas. Each extproc starts on a different one.
func startTwoXDS(t *testing.T, config string, redis *testbed.Redis) (*rig.Gateway, [2]xdsReplica) {
	t.Helper()
	g := rig.StartWithoutEnvoy(t, rig.Options{Config: config, Extprocs: 2, Redis: redis})
	shared, err := os.ReadFile(g.ConfigFile())
	if err != nil {
		t.Fatal(err)
	}
	file, address, admin := filepath.Join(t.TempDir(), "tradewind.yaml"), testbed.FreeAddr(t), testbed.FreeAddr(t)
	rig.WriteFile(t, file, strings.Replace(string(shared), g.Admin, admin, 1))
	second := rig.Command(t, nil, "xds", "-c", file, "--listen", address)
	second.AwaitOutput("xds is serving")

	// One goes by name, so that the lists mix the two forms.
	address = strings.Replace(address, "127.0.0.1", "localhost", 1)
	lists := []string{g.XDSAddress + "," + address, address + "," + g.XDSAddress}
	for i, e := range g.Extprocs {
		e.Kill()
		e.Args[slices.Index(e.Args, "--xds")+1] = lists[i]
		e.Start()
	}
	g.XDSAddress = lists[0]
	g.Envoy = g.StartEnvoy()
	return g, [2]xdsReplica{{g.XDS, g.Admin}, {second, admin}}
}

func (x xdsReplica) restart(t *testing.T) {
	t.Helper()
	x.Start()
	rig.Eventually(t, "xds is back", func() bool { return rig.Fetch("http://"+x.admin+"/healthz") != "" })
}

func awaitShareOnEveryExtproc(t *testing.T, g *rig.Gateway, backend string, share float64) {
	t.Helper()
	for _, e := range g.Extprocs {
		rig.Eventually(t, "every extproc has heard of "+backend, func() bool {
			return e.Metric("tradewind_records_total") > 0 &&
				e.Metric("tradewind_target_share_ratio", `backend="`+backend+`"`, `model="m"`) == share
		})
	}
}

func TestOverridesReachTheFleetAndOutlastIt(t *testing.T) {
	t.Parallel()
	redis := testbed.StartRedis(t)
	g, replicas := startTwoXDS(t, twoBackends(rig.StartMock(t, mock.Options{}), rig.StartMock(t, mock.Options{})), redis)
	first, second := replicas[0], replicas[1]
	flush := func() {
		if err := redis.Client().FlushAll(t.Context()).Err(); err != nil {
			t.Fatal(err)
		}
	}
	g.CLI("disable", "a", "--admin", second.admin)
	awaitShareOnEveryExtproc(t, g, "a", 0)
	awaitServedBy(t, g, "m", "b")

	// The second misses the next two orders, and comes back to an empty Redis with its old checkpoint.
	second.Kill()
	g.CLI("enable", "a")
	g.CLI("disable", "b")
	flush()
	second.restart(t)
	for _, replica := range replicas {
		rig.Eventually(t, "both have the latest orders", func() bool {
			inForce := fleetAt(t, replica.admin).Overrides
			return len(inForce) == 1 && inForce[0].Backend == "b"
		})
	}

	// Only the checkpoint of the replica that was not told directly is left to say so.
	if code := second.Stop(); code != 0 {
		t.Errorf("exit code %d", code)
	}
	first.Kill()
	g.KillExtprocs()
	flush()
	second.restart(t)
	for _, e := range g.Extprocs {
		e.Start()
	}
	awaitShareOnEveryExtproc(t, g, "b", 0)
	g.Envoy.AwaitExtprocs(2)
	awaitServedBy(t, g, "m", "a")
}

func TestEitherXDSCanBeKilled(t *testing.T) {
	t.Parallel()
	g, replicas := startTwoXDS(t, twoBackends(rig.StartMock(t, mock.Options{}), rig.StartMock(t, mock.Options{})), testbed.StartRedis(t))
	stopCalling := keepCalling(t, g.Client)
	for i, backend := range []string{"a", "b"} {
		victim, survivor := replicas[i], replicas[1-i]
		victim.Kill()
		rig.Eventually(t, "Envoy has moved", func() bool { return len(fleetAt(t, survivor.admin).Envoys) == 1 })
		g.CLI("disable", backend, "--admin", survivor.admin)
		awaitShareOnEveryExtproc(t, g, backend, 0)
		g.CLI("enable", backend, "--admin", survivor.admin)
		awaitShareOnEveryExtproc(t, g, backend, 1)
		victim.restart(t)
	}
	stopCalling()
	expectListenersUntouched(t, g.Envoy)
}

func TestPartsStopGracefullyUnderLoad(t *testing.T) {
	t.Parallel()
	redis, backend := testbed.StartRedis(t), startPausing(t)
	g := rig.Start(t, rig.Options{Config: inOrder("", backend.Backend), Extprocs: 2, Redis: redis})
	leases := func() int { return len(redis.Client().Keys(t.Context(), "*:lease:*").Val()) }
	g.XDS.AwaitOutput("took the lease")
	if leases() == 0 {
		t.Fatal("xds holds no lease")
	}
	finish := backend.openStream(t, g.Client)
	callers := []func(){keepCalling(t, g.Client), keepCalling(t, g.Client), keepCalling(t, g.Client)}

	for _, part := range []*rig.Process{g.Extprocs[0].Process, g.XDS, g.Extprocs[1].Process} {
		if code := part.Stop(); code != 0 {
			t.Errorf("%s exited with %d", part.Args[0], code)
		}
		if part == g.XDS && leases() > 0 {
			t.Error("xds kept its lease")
		}
	}
	for _, stop := range callers {
		stop()
	}
	finish()
}
