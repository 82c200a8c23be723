package spend

import (
	"math"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tradewind/internal/routing"
)

func expect[T comparable](t *testing.T, what string, want, got T) {
	t.Helper()
	if want != got {
		t.Errorf("%s: want %v, got %v", what, want, got)
	}
}

func TestACapResetsAtItsWindowsEdge(t *testing.T) {
	for per, resets := range map[routing.Period]string{
		routing.Day: "2028-02-24T00:00:00Z", routing.Week: "2028-02-28T00:00:00Z", routing.Month: "2028-03-01T00:00:00Z",
	} {
		f := newFleet(t, "2028-02-23 10:00:00", routing.Budget{USD: 1, Per: per})
		f.addKeeper(t.TempDir())
		m := f.addMeter()
		expect(t, "the first request", 200, request(m, 1))
		f.trade(1)
		edge, _ := time.Parse(time.RFC3339, resets)
		f.skip(edge.Sub(f.now) - time.Second)
		if _, refusal := f.addMeter().Check("t", "m"); refusal == nil || refusal.Status != 402 || !strings.Contains(refusal.Message, resets) {
			t.Errorf("just before the %s's end, a new replica says %+v", per, refusal)
		}
		f.now = edge
		expect(t, "at the edge", 200, request(m, 0.1))
		f.skip(time.Hour)
		expect(t, "the new window's spend", Dollars(0.1), f.addMeter().tenants["t"].spent)
		expect(t, "the history", 1.1, totalOf(f.keepers[0]))
	}
}

func TestRequestsInFlightAcrossAnEdgeAreChargedInTheNewWindow(t *testing.T) {
	f := newFleet(t, "2027-01-31 23:59:59", routing.Budget{USD: 1, Per: routing.Month})
	k := f.addKeeper(t.TempDir())
	for range 3 {
		f.addMeter()
	}
	f.trade(1)
	admitted := map[*Bill]*Meter{}
	for i := range 100 {
		if bill := billOf(0.05); f.meters[i%3].Admit(bill) == nil {
			admitted[bill] = f.meters[i%3]
		}
	}
	expect(t, "admitted", 21, len(admitted))
	f.trade(8)
	expect(t, "while they run", 429, request(f.meters[0], 0.05))
	for bill, m := range admitted {
		m.Charge(bill, answered)
		m.Charge(bill, answered)
	}
	f.trade(2)
	expect(t, "once they are charged", 402, request(f.meters[0], 0.05))
	expect(t, "the total", 1.05, totalOf(k))
}

// The replicas trade at their own moments, requests last any time, and any replica may be the one to settle them.
func TestOvershootIsAtMostOneRequestForEachReplica(t *testing.T) {
	const cost = 0.05
	rapid.Check(t, func(t *rapid.T) {
		f := newFleet(t, "2027-01-10 10:00:00", routing.Budget{USD: 1, Per: routing.Month})
		for range rapid.IntRange(1, 5).Draw(t, "replicas") {
			f.addMeter()
		}
		f.trade(1)
		anyMeter := rapid.SampledFrom(f.meters)
		admitted, running := 0, map[*Meter][]*Bill{}
		for range 30 {
			for _, trader := range f.meters {
				m := anyMeter.Draw(t, "meter")
				for range rapid.SampledFrom([]int{0, 0, 1, 3, 30}).Draw(t, "arrivals") {
					if bill := billOf(cost); m.Admit(bill) == nil {
						admitted, running[m] = admitted+1, append(running[m], bill)
					}
				}
				ending := rapid.IntRange(0, len(running[m])).Draw(t, "ending")
				for _, bill := range running[m][:ending] {
					m.Linger(bill.ID)
					anyMeter.Draw(t, "settler").Charge(bill, answered)
				}
				running[m] = running[m][ending:]
				_ = trader.Trade(t.Context())
			}
		}
		if admitted > 20+len(f.meters) {
			t.Fatalf("%d replicas admitted %d requests on a budget for 20", len(f.meters), admitted)
		}
	})
}

func TestReplicasKeepToTheirSharesWhileTheStoreIsDown(t *testing.T) {
	f := newFleet(t, "2027-01-10 10:00:00", routing.Budget{USD: 1, Per: routing.Day})
	f.addMeter()
	f.addMeter()
	f.trade(1)
	f.store.down = true
	served := 0
	for i := range 100 {
		if f.trade(1); request(f.meters[i%2], 0.05) == 200 {
			served++
		}
	}
	expect(t, "served", 20, served)
}

func TestADeadReplicasRequestsStopCountingAndItsSpendDoesNot(t *testing.T) {
	f := newFleet(t, "2027-01-10 10:00:00", routing.Budget{USD: 1, Per: routing.Day})
	survivor, doomed := f.addMeter(), f.addMeter()
	request(doomed, 0.25)
	doomed.Admit(billOf(5))
	f.trade(2)
	expect(t, "while its request is in flight", 429, request(survivor, 0.75))
	f.meters = f.meters[:1]
	f.trade(tradesUntilSilent + 1)
	expect(t, "once it is silent", 200, request(survivor, 0.75))
	expect(t, "and then", 402, request(survivor, 0.01))
}

func TestThriftRisesAsSpendRunsAheadOfPace(t *testing.T) {
	f := newFleet(t, "2027-01-10 12:00:00", routing.Budget{USD: 100, Per: routing.Day, Soft: true})
	m := f.addMeter()
	for _, step := range []struct {
		wait          time.Duration
		spend, thrift float64
	}{{0, 10, 1}, {0, 40, 1}, {0, 25, 2}, {3 * time.Hour, 0, 1.5}, {0, 24, maxThrift}, {0, 50, maxThrift}, {9 * time.Hour, 0, 1}} {
		f.now = f.now.Add(step.wait)
		expect(t, "a soft budget's answer", 200, request(m, step.spend))
		if thrift, _ := m.Check("t", "m"); math.Abs(thrift-step.thrift) > 1e-9 {
			t.Errorf("%+v: got %v", step, thrift)
		}
		other, _ := m.Check("other", "m")
		expect(t, "another tenant's thrift", 1, other)
	}
}
