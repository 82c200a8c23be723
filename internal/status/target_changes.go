package status

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"tradewind/internal/events"
	"tradewind/internal/routing"
)

// A target that keeps changing, as under a rate limit, gets burstOfChanges events and then one each changeInterval.
// It would otherwise push all else out of the log.
const (
	burstOfChanges = 6
	changeInterval = 15 * time.Second
	namedModels    = 3
)

// TargetChanges turns successive statuses into events. Its zero value takes every target to have been healthy.
type TargetChanges struct {
	told map[targetKey]told
}

type targetKey struct{ model, backend, backendModel string }

// told is what the log last said of a target.
type told struct {
	condition routing.Condition
	reason    string
	price     Price
	// calm is when the target has its whole burst again.
	calm time.Time
}

// Since returns what has changed since the last call. Models that change alike on one backend share an event.
func (c *TargetChanges) Since(s *Status, now time.Time) []events.Event {
	var found changes
	next := make(map[targetKey]told, len(s.Targets))
	for i := range s.Targets {
		t := &s.Targets[i]
		key := targetKey{t.Model, t.Backend, t.BackendModel}
		was, known := c.told[key]
		if !known {
			was = told{condition: routing.Healthy, price: t.Price}
			// A new shard has not died: its replicas have yet to start, which the pools' own events tell of.
			if t.Deployment != "" && t.Replicas == 0 {
				was.condition, was.reason = t.Condition, t.Why()
			}
		}
		if was.price != t.Price {
			found.add(t, events.Price, false, fmt.Sprintf("costs $%.6g in and $%.6g out a million tokens", t.Price.Input, t.Price.Output), "")
			was.price = t.Price
		}
		// Without Redis, a pause or an open breaker would seem to run out.
		mayTell := s.Redis.Error == "" && was.calm.Sub(now) <= (burstOfChanges-1)*changeInterval
		if condition, reason := t.Condition, t.Why(); mayTell && !t.byOrder() && (condition != was.condition || reason != was.reason) {
			worse := condition != routing.Recovering && (condition != routing.Healthy || reason != "")
			found.add(t, events.Target, worse, "is "+string(condition), reason)
			was.condition, was.reason, was.calm = condition, reason, now.Add(max(was.calm.Sub(now), 0)+changeInterval)
		}
		next[key] = was
	}
	c.told = next
	return found.events()
}

// byOrder is true of a condition that an override's own event tells of.
func (t *Target) byOrder() bool {
	return t.Condition == routing.Draining || t.Condition == routing.Drained || t.Condition == routing.Disabled && t.Reason == ""
}

type change struct {
	kind                  events.Kind
	warning               bool
	backend, what, reason string
}

// changes are in the order in which they were found.
type changes struct {
	order  []change
	models map[change][]string
}

func (c *changes) add(t *Target, kind events.Kind, warning bool, what, reason string) {
	key := change{kind, warning, t.Backend, what, reason}
	if c.models == nil {
		c.models = map[change][]string{}
	}
	if c.models[key] == nil {
		c.order = append(c.order, key)
	}
	c.models[key] = append(c.models[key], t.Model)
}

func (c *changes) events() (list []events.Event) {
	for _, key := range c.order {
		e, models := events.Event{Kind: key.kind, Warning: key.warning, Backend: key.backend}, slices.Compact(c.models[key])
		names := strings.Join(models[:min(len(models), namedModels)], ", ")
		if len(models) == 1 {
			e.Model = models[0]
		} else if len(models) > namedModels {
			names += fmt.Sprintf(" and %d more", len(models)-namedModels)
		}
		e.Message = strings.TrimSuffix(fmt.Sprintf("%s %s for %s: %s", key.backend, key.what, names, key.reason), ": ")
		list = append(list, e)
	}
	return list
}
