package status

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"tradewind/internal/events"
	"tradewind/internal/routing"
	"tradewind/internal/spend"
)

// nearlySpent is the part of a budget at which an event warns of it.
const nearlySpent = 0.8

// Budgets is the answer of the budgets call.
type Budgets struct {
	Budgets []Budget `json:"budgets"`
}

// Budget is a tenant's or a model's, with the whole fleet's spend in its present window.
type Budget struct {
	// Kind is "tenant" or "model".
	Kind   string         `json:"kind"`
	Name   string         `json:"name"`
	USD    float64        `json:"usd"`
	Spent  float64        `json:"spent_usd"`
	Per    routing.Period `json:"per"`
	Start  time.Time      `json:"start"`
	End    time.Time      `json:"end"`
	Capped bool           `json:"capped"`
}

// Budgets lists the models' budgets and then the tenants', each by name.
func (w *Watcher) Budgets(keeper *spend.Keeper) Budgets {
	list, record := []Budget{}, w.record.Load()
	if record == nil || !record.AnyBudget() {
		return Budgets{list}
	}
	budgets, statement := record.Budgets(), keeper.Statement(record)
	for _, account := range slices.Sorted(maps.Keys(budgets)) {
		b := budgets[account]
		kind, name, _ := strings.Cut(string(account), " ")
		list = append(list, Budget{
			Kind: kind, Name: name, USD: b.USD, Spent: spend.Amount(statement.Balances[account].Total).USD(),
			Per: b.Per, Start: b.Per.Start(statement.At), End: b.Per.End(statement.At), Capped: b.Caps(),
		})
	}
	return Budgets{list}
}

// Facts has the budgets that are spent or nearly so.
func (list Budgets) Facts() events.Facts {
	facts := events.Facts{}
	for _, b := range list.Budgets {
		if b.Spent < nearlySpent*b.USD {
			continue
		}
		who, budget := b.Kind+" "+b.Name, fmt.Sprintf("its budget of $%s a %s", strconv.FormatFloat(b.USD, 'f', -1, 64), b.Per)
		began := events.Event{Kind: events.Budget, Warning: true, Message: who + " has spent " + budget}
		switch {
		case b.Spent < b.USD:
			began.Message = fmt.Sprintf("%s has spent %.0f%% of %s", who, nearlySpent*100, budget)
		case b.Capped:
			began.Message += ", and is refused until " + b.End.Format(time.DateOnly)
		}
		if b.Kind == "model" {
			began.Model = b.Name
		}
		facts[who] = events.Fact{Began: began, Ended: "the warning about the budget of " + who + " no longer holds"}
	}
	return facts
}
