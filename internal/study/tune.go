package study

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"tradewind/internal/routing"
)

const mostSeeds = 100

// knob is the one setting by which a strategy trades cost for latency.
type knob struct {
	// name is the field under tuning.
	name   string
	place  func(*routing.Tuning) *float64
	values []float64
}

// Only the ratio of the weights matters, so sweeping that of price covers the range between all latency and all price.
var priceKnob = knob{"price", func(t *routing.Tuning) *float64 { return &t.Price }, []float64{0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1.6, 3.2, 6.4}}

var knobs = map[routing.Strategy]knob{
	routing.Adaptive: {
		"allowed_misses", func(t *routing.Tuning) *float64 { return &t.AllowedMisses },
		[]float64{0.005, 0.01, 0.02, 0.03, 0.035, 0.04, 0.045, 0.05},
	},
	routing.Score: priceKnob, routing.Argmin: priceKnob, routing.Utility: priceKnob,
}

// Curve is the result of a sweep.
type Curve struct {
	Strategy routing.Strategy
	// Setting is the field under tuning that took Values, and Figures has the result of each.
	Setting string
	Values  []float64
	Figures []Figures
	Seeds   int
	// Present indexes the config's own value. Best indexes the cheapest that holds the SLO, and is -1 if none does.
	Present, Best int
	// Lines go under the model in the config to choose Best.
	Lines []string
}

// Tune sweeps a strategy's setting. A value must hold the SLO under each of several seeds, or luck would pick the winner.
func (s *Study) Tune(ctx context.Context, strategy routing.Strategy, seeds int, progress Progress) (*Curve, error) {
	k, tunable := knobs[strategy]
	switch {
	case seeds < 1 || seeds > mostSeeds:
		return nil, fmt.Errorf("--seeds must be from 1 to %d", mostSeeds)
	case len(s.Model.Targets) < 2:
		return nil, fmt.Errorf("model %q has one target, so no setting changes where its requests go", s.Model.Name)
	case len(s.Unpriced) > 0:
		return nil, fmt.Errorf("model %q has no price on %s, so its cost is unknown; add price: {input: …, output: …} to each target",
			s.Model.Name, strings.Join(s.Unpriced, ", "))
	case !tunable:
		return nil, fmt.Errorf("strategy %s has nothing to tune; choose one of %v with --strategy", strategy, slices.Sorted(maps.Keys(knobs)))
	}
	tuning := s.Model.Tuning
	setting := k.place(&tuning)
	values := slices.Compact(slices.Sorted(slices.Values(append([]float64{*setting}, k.values...))))
	curve := &Curve{Strategy: strategy, Setting: k.name, Values: values, Seeds: seeds, Present: slices.Index(values, *setting)}

	var variants []variant
	for _, *setting = range values {
		for i := range uint64(seeds) {
			variants = append(variants, variant{strategy, tuning, s.Setup.Seed + i})
		}
	}
	results, err := s.runAll(ctx, variants, progress)
	if err != nil {
		return nil, err
	}
	for ofValue := range slices.Chunk(results, seeds) {
		curve.Figures = append(curve.Figures, FiguresOf(ofValue...))
	}
	if curve.Best = Cheapest(curve.Figures); curve.Best < 0 {
		return curve, nil
	}
	if curve.Figures[curve.Present] == curve.Figures[curve.Best] {
		curve.Best = curve.Present // A tie is no reason to change the config.
	}
	*setting = values[curve.Best]
	fields, err := tuningFields(tuning, k.name)
	curve.Lines = []string{"strategy: " + string(strategy), "tuning: {" + strings.Join(fields, ", ") + "}"}
	return curve, err
}

// tuningFields writes the swept field and all others that differ from their defaults, since the line replaces the user's own.
func tuningFields(tuning routing.Tuning, swept string) (fields []string, err error) {
	// The JSON names are the config's.
	var chosen, defaults map[string]float64
	encoded, err := json.Marshal([]routing.Tuning{tuning, routing.DefaultTuning})
	if err == nil {
		err = json.Unmarshal(encoded, &[]any{&chosen, &defaults})
	}
	for _, name := range slices.Sorted(maps.Keys(chosen)) {
		if name == swept || chosen[name] != defaults[name] {
			fields = append(fields, name+": "+strconv.FormatFloat(chosen[name], 'f', -1, 64))
		}
	}
	return fields, err
}
