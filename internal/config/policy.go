package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"tradewind/internal/routing"
)

// Policy is the model's strategy and tuning.
func (m Model) Policy() routing.Policy {
	return routing.Policy{Strategy: m.Strategy, Tuning: m.Tuning}
}

// VaryPolicy reads a strategy, unless it is empty, and fields of tuning over a model's policy. It refuses what
// would be refused in the file, in the same words.
func (c *Config) VaryPolicy(model string, policy routing.Policy, strategy string, tuning map[string]float64) (routing.Policy, error) {
	r := newReader("")
	top := &value{reader: r, node: &yaml.Node{}}
	text := func(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }
	if strategy != "" {
		enum("strategy", routing.Strategies).read(top.child("strategy", nil, text(strategy)), &policy.Strategy)
	}
	fields := &yaml.Node{Kind: yaml.MappingNode}
	for _, name := range slices.Sorted(maps.Keys(tuning)) {
		fields.Content = append(fields.Content, text(name), text(plainNumber(tuning[name])))
	}
	tuningKind.read(top.child("tuning", nil, fields), &policy.Tuning)

	var mistakes []error
	for _, problem := range r.problems {
		mistakes = append(mistakes, fmt.Errorf("%s: %s", problem.Field, problem.Message))
	}
	if mistakes != nil {
		return policy, errors.Join(mistakes...)
	}
	return policy, c.CheckStrategy(model, policy.Strategy)
}

// CheckStrategy says why the file would be refused if a model had another strategy.
func (c *Config) CheckStrategy(model string, strategy routing.Strategy) error {
	m := c.Models[model]
	if m.Strategy = strategy; m.lacksWeights() {
		return errors.New(noWeights)
	}
	var mistakes []error
	for _, target := range m.Targets {
		backend, _ := c.BackendOf(target)
		if missing := target.missingRates(backend); m.comparesPrices() && missing != nil {
			mistakes = append(mistakes, errors.New(target.askForRates(missing, m.whyPrices(), withoutPrices)))
		}
	}
	return errors.Join(mistakes...)
}

// PolicyLines are the lines that give a model a policy, in place of those that gave it written.
func PolicyLines(model string, policy, written routing.Policy) string {
	key, _ := json.Marshal(model) // A string always encodes, and JSON's quoting is YAML's too.
	lines := fmt.Sprintf("models:\n  %s:\n    strategy: %s\n", key, policy.Strategy)
	if fields := TuningFields(policy.Tuning); fields != "" || policy.Tuning != written.Tuning {
		lines += "    tuning: {" + fields + "}\n"
	}
	return lines
}

// TuningFields lists the fields that are not at their defaults, as in "latency: 0.1, price: 0.7".
func TuningFields(tuning routing.Tuning) string {
	var fields []string
	values, defaults := fieldsOf(tuning), fieldsOf(routing.DefaultTuning)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if values[name] != defaults[name] {
			fields = append(fields, name+": "+plainNumber(values[name]))
		}
	}
	return strings.Join(fields, ", ")
}

// fieldsOf relies on a Tuning's JSON names being those of the file. Its numbers are finite, so nothing can fail.
func fieldsOf(tuning routing.Tuning) (fields map[string]float64) {
	encoded, _ := json.Marshal(tuning)
	_ = json.Unmarshal(encoded, &fields)
	return fields
}
