package overrides

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"tradewind/internal/admin"
	"tradewind/internal/config"
	"tradewind/internal/routing"
)

// maxRate moves everything in a second.
const maxRate = 60

// DisableOrder takes a backend out of service at once.
type DisableOrder struct {
	Backend string `json:"backend"`
	// For is a duration such as 30m, or empty for no end.
	For string `json:"for,omitempty"`
}

// DrainOrder moves a backend's traffic off it. For a backend that is draining already, it can only change the rate.
type DrainOrder struct {
	Backend string `json:"backend"`
	// Rate is the part of its traffic that the backend gives up each minute. Zero is the rate so far, or the default.
	Rate float64 `json:"rate,omitempty"`
}

// EnableOrder ends a backend's disable and its drain.
type EnableOrder struct {
	Backend string `json:"backend"`
}

// WeightOrder has either Weight or Reset. Without Model, Reset also clears the weights of single models.
type WeightOrder struct {
	Backend string `json:"backend"`
	Model   string `json:"model,omitempty"`
	Weight  *int   `json:"weight,omitempty"`
	Reset   bool   `json:"reset,omitempty"`
}

// Receipt answers an order that has been saved.
type Receipt struct {
	// Overrides are those now in force on the backend.
	Overrides []Override `json:"overrides"`
	Warnings  []string   `json:"warnings"`
}

// Disable carries out an order.
func (k *Keeper) Disable(ctx context.Context, order DisableOrder) (Receipt, error) {
	o := Override{Kind: Disable, Backend: order.Backend}
	if order.For != "" {
		length, err := time.ParseDuration(order.For)
		if err != nil || length <= 0 {
			return Receipt{}, admin.Refuse(http.StatusBadRequest, "%q is not a length of time such as 90s, 30m or 2h", order.For)
		}
		o.Until = time.Now().Add(length).UTC()
	}
	return k.carryOut(ctx, o, func(map[string]Override) changes { return set(o) })
}

// Drain carries out an order.
func (k *Keeper) Drain(ctx context.Context, order DrainOrder) (Receipt, error) {
	if order.Rate < 0 || order.Rate > maxRate {
		return Receipt{}, admin.Refuse(http.StatusBadRequest, "the rate must be above 0 and at most %d, which is %d%% a minute", maxRate, maxRate*100)
	}
	o := Override{Kind: Drain, Backend: order.Backend}
	return k.carryOut(ctx, o, func(entries map[string]Override) changes {
		drain := routing.Drain{ID: time.Now().UnixMicro(), Rate: routing.DefaultEvacuationRate}
		if running := entries[o.key()].Drain; running != nil {
			drain = *running
		}
		if order.Rate > 0 {
			drain.Rate = order.Rate
		}
		o.Drain = &drain
		return set(o)
	})
}

// Enable carries out an order. It deletes even what this replica has not heard of, since another may hold it.
func (k *Keeper) Enable(ctx context.Context, order EnableOrder) (Receipt, error) {
	return k.carryOut(ctx, Override{Backend: order.Backend}, func(map[string]Override) changes {
		return changes{keyOf(Disable, order.Backend): nil, keyOf(Drain, order.Backend): nil, keyOf(progress, order.Backend): nil}
	})
}

// Weigh carries out an order.
func (k *Keeper) Weigh(ctx context.Context, order WeightOrder) (Receipt, error) {
	o := Override{Kind: Weight, Backend: order.Backend, Model: order.Model, Weight: order.Weight}
	switch {
	case order.Reset == (order.Weight != nil):
		return Receipt{}, admin.Refuse(http.StatusBadRequest, "give either a weight or reset")
	case order.Reset:
		return k.carryOut(ctx, Override{Backend: o.Backend, Model: o.Model}, func(entries map[string]Override) changes {
			cleared := changes{o.key(): nil}
			for key, other := range entries {
				if o.Model == "" && other.Kind == Weight && other.Backend == o.Backend {
					cleared[key] = nil
				}
			}
			return cleared
		})
	case *order.Weight < 0 || *order.Weight > config.MaxWeight:
		return Receipt{}, admin.Refuse(http.StatusBadRequest, "the weight must be from 0 to %d", config.MaxWeight)
	default:
		return k.carryOut(ctx, o, func(map[string]Override) changes { return set(o) })
	}
}

// carryOut checks, saves, rolls out and publishes. The subject of an order that only clears has no Kind.
func (k *Keeper) carryOut(ctx context.Context, subject Override, decide func(map[string]Override) changes) (Receipt, error) {
	receipt := Receipt{Warnings: []string{}}
	err := k.entries.Update(func(entries map[string]Override) (changes, error) {
		record := k.options.Record()
		if err := checkNames(subject, record, entries); err != nil {
			return nil, err
		}
		decided := decide(entries)
		for key, o := range decided {
			if delete(entries, key); o != nil {
				entries[key] = *o
			}
		}
		warnings, err := checkEffect(subject, apply(inForce(entries, time.Now()), record))
		receipt.Warnings = append(receipt.Warnings, warnings...)
		return decided, err
	})
	if err != nil {
		return receipt, err
	}
	if err := k.rollOut(ctx); err != nil {
		return receipt, fmt.Errorf("the order is saved, but not yet in force: %w", err)
	}
	if warning := k.entries.Tell(ctx); warning != "" {
		receipt.Warnings = append(receipt.Warnings, warning)
	}
	receipt.Overrides = slices.DeleteFunc(k.List(), func(o Override) bool { return o.Backend != subject.Backend })
	return receipt, nil
}

// checkNames lets an override be cleared after its backend or model has left the config.
func checkNames(subject Override, record *routing.Record, entries map[string]Override) error {
	for _, o := range entries {
		if subject.Kind == "" && o.Backend == subject.Backend && (subject.Model == "" || o.Model == subject.Model) {
			return nil
		}
	}
	switch {
	case record.Backends[subject.Backend] == nil:
		return unknown("backend", subject.Backend, slices.Sorted(maps.Keys(record.Backends)))
	case subject.Model == "":
		return nil
	case record.Models[subject.Model] == nil:
		return unknown("model", subject.Model, slices.Sorted(maps.Keys(record.Models)))
	case len(subject.targetsIn(record)) == 0:
		return admin.Refuse(http.StatusNotFound, "the model %s has no target on %s", subject.Model, subject.Backend)
	default:
		return nil
	}
}

func unknown(what, typed string, known []string) error {
	if meant, found := config.Closest(typed, slices.Values(known)); found {
		return admin.Refuse(http.StatusNotFound, "there is no %s %q; did you mean %q?", what, typed, meant)
	}
	return admin.Refuse(http.StatusNotFound, "there is no %s %q; the config in force has %s", what, typed, few(known))
}
