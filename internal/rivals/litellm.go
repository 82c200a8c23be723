package rivals

import (
	"fmt"
	"slices"
	"time"

	"tradewind/internal/llm"
	"tradewind/internal/sim"
)

const (
	liteCooldown = 5 * time.Second
	// liteLeastRequests in a clock minute, of which more than half failed, start a cooldown.
	liteLeastRequests = 5
	liteSamples       = 10
	// liteTimeoutSample goes into the list of plain replies, even for a stream.
	liteTimeoutSample = 1000
	// quickestTimeout tells a timeout from a quick error, which adds no sample.
	quickestTimeout = 5 * time.Second
)

// lite is LiteLLM's router: its cooldowns, around one of its strategies. Retries go out at once, without its back-off.
type lite struct {
	base
	strategy func(l *lite, a *sim.Attempt, available []int) int
	minutes  []liteMinute
	// firstTokens and paces hold the latest samples of streams and of plain replies.
	firstTokens, paces [][]float64
}

type liteMinute struct {
	start              time.Duration
	requests, failures int
}

func liteLLM(strategy func(*lite, *sim.Attempt, []int) int) func(sim.Fleet) sim.Policy {
	return func(fleet sim.Fleet) sim.Policy {
		count := len(fleet.Targets)
		return &lite{newBase(fleet), strategy, make([]liteMinute, count), make([][]float64, count), make([][]float64, count)}
	}
}

func (l *lite) Pick(a *sim.Attempt) int { return l.send(l.strategy(l, a, l.available(a))) }

func (l *lite) End(a *sim.Attempt, class llm.Class) {
	l.base.End(a, class)
	now, minute := l.Now(), &l.minutes[a.Target]
	if start := now.Truncate(time.Minute); start != minute.start {
		*minute = liteMinute{start: start}
	}
	minute.requests++
	switch took := now - a.Sent; {
	case class == llm.Success && a.Request.Plain:
		slide(&l.paces[a.Target], took.Seconds()/float64(max(a.Request.Output, 1)))
	case class == llm.Success:
		slide(&l.firstTokens[a.Target], a.FirstToken.Seconds())
	default:
		if took >= quickestTimeout {
			slide(&l.paces[a.Target], liteTimeoutSample)
		}
		if minute.failures++; class == llm.Throttled || minute.requests >= liteLeastRequests && 2*minute.failures > minute.requests {
			l.coolUntil[a.Target] = now + liteCooldown
		}
	}
}

func slide(samples *[]float64, sample float64) {
	*samples = append((*samples)[max(len(*samples)+1-liteSamples, 0):], sample)
}

// shuffle draws evenly, as it does when no deployment states a weight or a rate.
func shuffle(l *lite, _ *sim.Attempt, available []int) int { return l.anyOf(available) }

// leastBusy looks at every counter, and draws at random if the lowest is not available.
func leastBusy(l *lite, _ *sim.Attempt, available []int) int {
	if idlest := slices.Index(l.inFlight, slices.Min(l.inFlight)); slices.Contains(available, idlest) {
		return idlest
	}
	return l.anyOf(available)
}

func costBased(l *lite, _ *sim.Attempt, available []int) int { return least(available, l.listPrice) }

// LatencyBased draws among the targets whose mean latency is within buffer of the best. The default buffer is 0.
func LatencyBased(buffer float64) Rival {
	name := "latency-based"
	if buffer > 0 {
		name = fmt.Sprintf("latency-based, buffer %g", buffer)
	}
	return Rival{name, documentedBy("LiteLLM"), liteLLM(func(l *lite, a *sim.Attempt, available []int) int {
		latency := func(target int) (mean float64) {
			samples := l.firstTokens[target]
			if a.Request.Plain || len(samples) == 0 {
				samples = l.paces[target]
			}
			for _, sample := range samples {
				mean += sample / float64(len(samples))
			}
			return mean
		}
		bound := latency(least(available, latency)) * (1 + buffer)
		return l.anyOf(preferring(available, func(target int) bool { return latency(target) <= bound }))
	})}
}
