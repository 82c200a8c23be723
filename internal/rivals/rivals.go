// Package rivals holds other routers' rules, as baselines for the simulator. Each is our implementation of a
// documented rule, not the product itself. The tradewind binary never imports it.
//
// Every rule sees the whole fleet's load at once, which no real deployment of it does, and never sends a
// request to a target that has already failed it.
package rivals

import (
	"slices"
	"time"

	"tradewind/internal/llm"
	"tradewind/internal/sim"
)

// Rival is one rule with its settings.
type Rival struct {
	Name string
	// Source says whose rule it is.
	Source string
	New    func(sim.Fleet) sim.Policy
}

func documentedBy(owner string) string {
	return "our implementation of " + owner + "'s documented rule"
}

// Defaults lists every rule at its default settings.
func Defaults() []Rival {
	return []Rival{
		{"round robin", "the textbook rule", newRoundRobin},
		SpillOver(nil),
		{"simple-shuffle", documentedBy("LiteLLM"), liteLLM(shuffle)},
		{"least-busy", documentedBy("LiteLLM"), liteLLM(leastBusy)},
		{"cost-based", documentedBy("LiteLLM"), liteLLM(costBased)},
		LatencyBased(0),
		{"inverse-square", documentedBy("OpenRouter"), newInverseSquare},
		{"peak-EWMA, first token", documentedBy("Linkerd"), peakEWMAOf(true)},
		{"peak-EWMA, duration", documentedBy("Linkerd"), peakEWMAOf(false)},
		{"two choices", documentedBy("agentgateway"), newTwoChoices},
	}
}

// base keeps what every rule needs: each target's requests in flight, and when its cooldown ends.
type base struct {
	sim.Fleet
	inFlight  []int
	coolUntil []time.Duration
	open      []int
}

func newBase(fleet sim.Fleet) base {
	return base{Fleet: fleet, inFlight: make([]int, len(fleet.Targets)), coolUntil: make([]time.Duration, len(fleet.Targets))}
}

// available lists the untried targets that are not cooling down, or every untried one if all are.
// The list is good until the next call.
func (b *base) available(a *sim.Attempt) []int {
	b.open = b.open[:0]
	for target := range b.Targets {
		if !slices.Contains(a.Tried, target) {
			b.open = append(b.open, target)
		}
	}
	return preferring(b.open, func(target int) bool { return b.Now() >= b.coolUntil[target] })
}

// preferring cuts targets down to those that are good, unless none is.
func preferring(targets []int, good func(target int) bool) []int {
	if !slices.ContainsFunc(targets, good) {
		return targets
	}
	return slices.DeleteFunc(targets, func(target int) bool { return !good(target) })
}

// least gives a tie to the first.
func least(targets []int, cost func(target int) float64) int {
	best, lowest := targets[0], cost(targets[0])
	for _, target := range targets[1:] {
		if value := cost(target); value < lowest {
			best, lowest = target, value
		}
	}
	return best
}

func (b *base) anyOf(targets []int) int { return targets[b.Random.IntN(len(targets))] }

// listPrice adds the prices of an input and an output token.
func (b *base) listPrice(target int) float64 {
	return b.Targets[target].Price.Input + b.Targets[target].Price.Output
}

func (b *base) send(target int) int {
	b.inFlight[target]++
	return target
}

func (*base) FirstToken(*sim.Attempt)           {}
func (b *base) End(a *sim.Attempt, _ llm.Class) { b.inFlight[a.Target]-- }

// perGateway makes a table for the measures that depend on where they are taken.
func perGateway[T any](fleet sim.Fleet, initial T) [][]T {
	table := make([][]T, len(fleet.Gateways))
	for gateway := range table {
		table[gateway] = slices.Repeat([]T{initial}, len(fleet.Targets))
	}
	return table
}
