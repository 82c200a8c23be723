package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"tradewind/internal/canary"
	"tradewind/internal/events"
	"tradewind/internal/overrides"
)

// Facts are those of the parts and the overrides. TargetChanges has the targets'.
func (s *Status) Facts() events.Facts {
	facts := events.Facts{}
	for _, o := range s.Overrides {
		fact := events.Fact{
			Began: events.Event{Kind: events.Override, Backend: o.Backend, Model: o.Model, Message: o.Describe(time.UTC)},
			Ended: fmt.Sprintf("the %s of %s has ended", o.Kind, o.Backend),
		}
		if o.Kind == overrides.Weight {
			fact.Ended = fmt.Sprintf("the weight of %s for %s is reset", o.Backend, cmp.Or(o.Model, "all models"))
		}
		facts[fmt.Sprint("override ", o.Kind, " ", o.Backend, " ", o.Model)] = fact
	}
	if !s.Edited.IsZero() {
		facts["config"] = events.Fact{Began: events.Event{Kind: events.Config, Message: "an edit of the config is in force"}, State: s.Edited.String()}
	}
	if s.ConfigError != "" {
		facts["config error"] = events.Fact{
			Began: events.Event{Kind: events.Config, Warning: true, Message: "an edit of the config was not applied: " + s.ConfigError},
			Ended: "the config on disk can be used again",
		}
	}
	if s.Redis.Error != "" {
		facts["redis"] = events.Fact{
			Began: events.Event{Kind: events.Redis, Warning: true, Message: "Redis can't be used: " + s.Redis.Error},
			State: "lost", Ended: "Redis is back",
		}
	}
	s.addExtprocFacts(facts)
	for _, e := range s.Envoys {
		name, key := "Envoy "+e.Describe(), "envoy "+e.ID+" "+e.Address
		facts[key] = events.Fact{
			Began: events.Event{Kind: events.Envoy, Message: name + " has connected"}, Ended: name + " has disconnected", EndIsBad: true,
		}
		for _, kind := range slices.Sorted(maps.Keys(e.Rejected)) {
			facts[key+" "+kind] = events.Fact{
				Began: events.Event{Kind: events.Envoy, Warning: true, Message: fmt.Sprintf("%s rejected a %s: %s", name, kind, e.Rejected[kind])},
			}
		}
	}
	return facts
}

// addExtprocFacts takes a replica to be there while it is connected or reports, so a lost Redis loses none.
func (s *Status) addExtprocFacts(facts events.Facts) {
	add := func(name, region string) {
		described := "extproc " + name + InRegion(region)
		facts["extproc "+name] = events.Fact{
			Began: events.Event{Kind: events.Extproc, Message: described + " has joined"}, Ended: described + " has gone", EndIsBad: true,
		}
	}
	for _, e := range s.Extprocs {
		if e.Connected || !e.Silent || s.Redis.Error != "" {
			add(e.Name, e.Region)
		}
	}
	for _, e := range s.Unreported {
		add(e.Name, e.Region)
	}
}

// InRegion follows a part's name. It is empty where the config has no regions.
func InRegion(region string) string {
	if region == "" {
		return ""
	}
	return " in " + region
}

// CanaryFacts leaves out the canaries that had ended by since.
func CanaryFacts(report canary.Report, since time.Time) events.Facts {
	facts := events.Facts{}
	for _, c := range report.Canaries {
		began := events.Event{Kind: events.Canary, Model: c.Model, Warning: c.State == canary.RolledBack}
		if c.State == canary.Running {
			began.Message = fmt.Sprintf("the canary of %s tries %s on %g%% of its traffic", c.Model, c.New.Strategy, c.Steps[c.Step])
		} else if began.Message = strings.TrimSuffix(fmt.Sprintf("the canary of %s is %s: %s", c.Model, c.State, c.Reason), ": "); c.Since.Before(since) {
			continue
		}
		facts[c.Model] = events.Fact{Began: began, State: fmt.Sprint(c.ID, c.State, c.Step)}
	}
	return facts
}
