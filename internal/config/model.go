package config

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"tradewind/internal/routing"
)

const maxModelName = 256

var modelsKind = mapOf(naming{fold: asTyped, check: checkModelPattern}, modelKind).
	notEmpty(`add a model, or "*" to pass every name through`).
	then(func(v *value, models *map[string]Model) {
		for name := range *models {
			if pattern := routing.Pattern(name); !pattern.Exact() {
				v.modelPatterns = append(v.modelPatterns, pattern)
			}
		}
	}).then(checkFallbacks)

func checkFallbacks(v *value, models *map[string]Model) {
	for _, model := range v.each() {
		written, fallback := model.field("fallback"), (*models)[model.label].Fallback
		switch _, known := (*models)[fallback]; {
		case written == nil || written.broken:
		case fallback == model.label:
			written.failf("a model can't be its own fallback; name another, or remove the field")
		case !routing.Pattern(fallback).Exact():
			written.failf("this is a model's exact name, not a pattern")
		case !known:
			written.failf("unknown model %s; %s", quote(fallback), adviseDeclared(v.reader, fallback, "models", *models))
		}
	}
}

func checkModelPattern(name string) error {
	switch {
	case name == "" || len(name) > maxModelName || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("a model's name has 1 to %d bytes and no control characters", maxModelName)
	case !routing.Pattern(name).Valid():
		return errors.New("a pattern has one * anywhere, as in gpt-*, or one at each end, as in *oss*")
	}
	return nil
}

var modelKind = object("model",
	optional("strategy", "The rule for choosing among targets.",
		enum("strategy", routing.Strategies).orElse(routing.Adaptive), func(m *Model) *routing.Strategy { return &m.Strategy }),
	optional("tuning", "The constants of the strategies that compare prices.",
		tuningKind, func(m *Model) *routing.Tuning { return &m.Tuning }),
	optional("slo", "The latency that 95% of requests should meet.",
		sloKind, func(m *Model) *routing.SLO { return &m.SLO }),
	optional("timeouts", "The bounds on one request.",
		timeoutsKind, func(m *Model) *routing.Timeouts { return &m.Timeouts }),
	optional("fallback", "Another model that answers when all of this one's targets are down.",
		checkedText("another model's name", checkModelPattern), func(m *Model) *string { return &m.Fallback }),
	optional("budget", "What all tenants together may spend on the model.",
		budgetKind, func(m *Model) *routing.Budget { return &m.Budget }),
	required("targets", "The backends that serve the model, as in [{backend: NAME}].",
		listOf(targetKind).notEmpty("add at least one, as in [{backend: NAME}]"), func(m *Model) *[]Target { return &m.Targets }),
).then(checkDistinctTargets).then(applyPriceFile).then(checkPrices).then(checkModelBudget).then(checkWeights)

var tuningKind = object("tuning",
	optional("price", "The weight of price.",
		numberUpTo(maxAmount).orElse(routing.DefaultTuning.Price), func(t *routing.Tuning) *float64 { return &t.Price }),
	optional("latency", "The weight of latency.",
		numberUpTo(maxAmount).orElse(routing.DefaultTuning.Latency), func(t *routing.Tuning) *float64 { return &t.Latency }),
	optional("reliability", "The weight of the success rate.",
		numberUpTo(maxAmount).orElse(routing.DefaultTuning.Reliability), func(t *routing.Tuning) *float64 { return &t.Reliability }),
	optional("min_availability", "The success rate that argmin asks of a target.",
		numberUpTo(1).orElse(routing.DefaultTuning.MinAvailability), func(t *routing.Tuning) *float64 { return &t.MinAvailability }),
	optional("allowed_misses", "The share of requests that adaptive lets miss each part of the SLO, to save money. A P95 allows 0.05.",
		numberUpTo(1).orElse(routing.DefaultTuning.AllowedMisses), func(t *routing.Tuning) *float64 { return &t.AllowedMisses }),
).then(func(v *value, t *routing.Tuning) {
	if t.Price+t.Latency+t.Reliability == 0 {
		v.failf("price, latency and reliability are all 0, which leaves nothing to choose by; raise one")
	}
})

var sloKind = object("slo",
	optional("first_token", "The time to the first token.",
		durationKind.orElse(routing.DefaultSLO.FirstToken), func(s *routing.SLO) *time.Duration { return &s.FirstToken }),
	optional("total", "The time to the end of the answer. Unset, there is no such target.",
		durationKind, func(s *routing.SLO) *time.Duration { return &s.Total }),
).then(func(v *value, s *routing.SLO) {
	if s.Total == 0 {
		return
	}
	if !v.has("first_token") && s.FirstToken >= s.Total {
		s.FirstToken = 0 // The total is the stricter target, and the default must not contradict it.
	}
	checkFirstTokenBelowTotal(v, s.FirstToken, s.Total)
})

var timeoutsKind = object("timeouts",
	optional("first_token", "How long a stream may wait for its first token before another target is tried. Unset, it is learned from traffic.",
		durationKind, func(t *routing.Timeouts) *time.Duration { return &t.FirstToken }),
	optional("idle", "The longest silence in a stream. It is never shorter than first_token.",
		durationKind.orElse(routing.DefaultTimeouts.Idle), func(t *routing.Timeouts) *time.Duration { return &t.Idle }),
	optional("total", "The longest that a request may take.",
		durationKind.orElse(routing.DefaultTimeouts.Total), func(t *routing.Timeouts) *time.Duration { return &t.Total }),
).then(func(v *value, t *routing.Timeouts) {
	// The wait for the first token is a silence too.
	t.Idle = max(t.Idle, t.FirstToken)
	checkFirstTokenBelowTotal(v, t.FirstToken, t.Total)
})

func checkFirstTokenBelowTotal(v *value, firstToken, total time.Duration) {
	if written := v.field("first_token"); written != nil && !written.broken && !v.field("total").isBroken() && firstToken >= total {
		written.failf("must be below total, which is %v; lower it or raise total", total)
	}
}
