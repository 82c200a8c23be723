package status

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"
	"time"

	"tradewind/internal/routing"
)

func TestModelsThatChangeAlikeShareAnEvent(t *testing.T) {
	var fleet Status
	for i := range 5 {
		fleet.Targets = append(fleet.Targets, Target{Model: fmt.Sprint("m", i), Backend: "a", Condition: routing.Paused, Reason: "no_money"})
	}
	var changes TargetChanges
	got := changes.Since(&fleet, time.Now())
	if len(got) != 1 || got[0].Message != "a is paused for m0, m1, m2 and 2 more: no money" || !got[0].Warning {
		t.Errorf("got %+v", got)
	}
	fleet.Targets[4].Price.Output = 2
	if got = changes.Since(&fleet, time.Now()); len(got) != 1 || got[0].Message != "a costs $0 in and $2 out a million tokens for m4" {
		t.Errorf("got %+v", got)
	}
}

func TestShardIsToldOfAsDeadOnlyOnceItHasLived(t *testing.T) {
	empty := Status{Targets: []Target{{Model: "m", Backend: "oss@rack", Deployment: "oss", Condition: routing.Dead, Reason: "no replica is ready"}}}
	ready := Status{Targets: []Target{{Model: "m", Backend: "oss@rack", Deployment: "oss", Condition: routing.Healthy, Replicas: 1}}}
	var changes TargetChanges
	var got []string
	for _, fleet := range []*Status{&empty, &ready, &empty} {
		for _, e := range changes.Since(fleet, time.Now()) {
			got = append(got, e.Message)
		}
	}
	if fmt.Sprint(got) != "[oss@rack is healthy for m oss@rack is dead for m: no replica is ready]" {
		t.Errorf("got %q", got)
	}
}

func TestFlappingTargetIsToldOfSeldomAndItsLastStateAlways(t *testing.T) {
	var changes TargetChanges
	var told []string
	now := time.Now()
	for second := range 120 {
		condition := routing.Healthy
		if second%2 == 0 || second > 60 {
			condition = routing.Dead
		}
		for _, e := range changes.Since(&Status{Targets: []Target{{Model: "m", Backend: "a", Condition: condition}}}, now.Add(time.Duration(second)*time.Second)) {
			told = append(told, e.Message)
		}
	}
	if len(told) < burstOfChanges || len(told) > 12 || told[len(told)-1] != "a is dead for m" {
		t.Errorf("got %q", told)
	}
}

func TestRateLeavesOutWhatCameBeforeAndOtherRegions(t *testing.T) {
	report := func(region string, sequence, ended int) (r *routing.Report) {
		text := fmt.Sprintf(`{"region":%q,"sequence":%d,"targets":{"id":{"tallies":[{},{},{},{"n":%d}]}}}`, region, sequence, ended)
		if err := json.Unmarshal([]byte(text), &r); err != nil {
			t.Fatal(err)
		}
		return r
	}
	var seen traffic
	var rate float64
	now := time.Now()
	for i := range 200 {
		rate = seen.follow(&routing.Record{Region: "here"}, map[string]*routing.Report{
			"old": report("here", 5000+i, 1_000_000+10*i), "new": report("here", 1+i, 5*i), "far": report("there", 1+i, 100*i),
		}, now.Add(time.Duration(i)*readInterval))["id"]
		if rate > 60 {
			t.Fatalf("got a rate of %v at read %d", rate, i)
		}
	}
	if math.Abs(rate-60) > 0.1 {
		t.Errorf("got %v, want 60", rate)
	}
}
