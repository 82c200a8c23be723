package status

import (
	"maps"
	"slices"
	"time"

	"tradewind/internal/overrides"
	"tradewind/internal/routing"
)

func (w *Watcher) latest() sighting {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.seen
}

// Reporting names the extprocs whose reports are fresh.
func (w *Watcher) Reporting() []string { return w.latest().reporting() }

func (seen sighting) reporting() (names []string) {
	for name, e := range seen.extprocs {
		if time.Since(e.at) <= routing.LoadLifetime {
			names = append(names, name)
		}
	}
	return names
}

// Blind says why no extproc's reports are seen. It is empty while some are.
func (w *Watcher) Blind() string { return w.blind(w.latest()) }

func (w *Watcher) blind(seen sighting) string {
	switch {
	case w.options.Replica.Isolated:
		return NoRedis
	case seen.err != nil:
		return "Redis can't be reached, so xds can't see the extprocs' reports"
	case len(seen.reporting()) == 0:
		return "no extproc is reporting; each must be running, with the config's Redis as its --redis"
	}
	return ""
}

// Status describes the fleet now.
func (w *Watcher) Status() Status {
	seen, now := w.latest(), time.Now()
	status := Status{
		Region: w.options.Region, Status: w.options.Server.Status(), Overrides: w.options.Overrides.List(), Blind: w.blind(seen),
		Redis:    Redis{Configured: w.options.HasRedis, Reachable: w.options.HasRedis && seen.err == nil && seen.extprocs != nil},
		Extprocs: []Extproc{},
	}
	if seen.err != nil {
		status.Redis.Error = seen.err.Error()
	}
	connected := map[string]bool{}
	for _, e := range w.options.Inquiries.Extprocs() {
		if connected[e.Name] = true; seen.extprocs[e.Name].report == nil {
			status.Unreported = append(status.Unreported, e)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(seen.extprocs)) {
		e := seen.extprocs[name]
		age := now.Sub(e.at)
		status.Extprocs = append(status.Extprocs, Extproc{name, e.report.Region, seconds(age), age > routing.LoadLifetime, connected[name]})
	}
	status.Targets = seen.describeAll(w.router.Mirror(), status.Overrides, now)
	return status
}

func (seen sighting) describeAll(mirrored []routing.TargetStatus, orders []overrides.Override, now time.Time) []Target {
	disabledFor := map[string]time.Duration{}
	for _, o := range orders {
		if o.Kind == overrides.Disable && !o.Until.IsZero() {
			disabledFor[o.Backend] = o.Until.Sub(now)
		}
	}
	targets, first := make([]Target, len(mirrored)), 0
	for i, s := range mirrored {
		if left, disabled := disabledFor[s.Target.BackendName]; disabled {
			s.Remaining = left
		}
		targets[i] = seen.describe(s, now)
		if end := i + 1; end == len(mirrored) || mirrored[end].Target.Model != s.Target.Model {
			setShares(targets[first:end], mirrored[first:end])
			first = end
		}
	}
	return targets
}

func (seen sighting) describe(s routing.TargetStatus, now time.Time) Target {
	model, backend, price := s.Target.Model, s.Target.Backend, s.Target.PriceAt(now)
	target := Target{
		Model: string(model.Name), Backend: s.Target.BackendName, BackendModel: s.Target.BackendModel,
		Condition: s.Condition, Reason: s.Reason, Remaining: seconds(s.Remaining), Weight: s.Target.Weight,
		InFlight: s.FleetInFlight, Limit: s.Limit, FirstToken: seconds(s.FirstToken), TokenTime: seconds(s.TokenTime),
		Success: s.Success, Samples: s.Samples, Share: s.Share, Moved: s.Moved,
		Strategy: model.Strategy, SLOFirstToken: seconds(model.SLO.FirstToken), Region: backend.Region, Scope: backend.Scope,
		Replicas: backend.Replicas, Price: Price{price.Input, price.Output}, Rate: seen.rates[s.Target.ID],
	}
	if shard := backend.Shard; shard != nil {
		target.Deployment, target.Pool = shard.Deployment, shard.Pool
	}
	reading, since := seen.readings.Backends[target.Backend], now.Sub(seen.readingsAt)
	if health := reading.Health; health != nil {
		target.Probe = &Probe{seconds(health.Age + since), health.Problem}
	}
	if queue := reading.Queue; queue != nil {
		target.Queue = &Queue{seconds(queue.Age + since), queue.Waiting, queue.Running}
	}
	return target
}

func seconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1e6 }
