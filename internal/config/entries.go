package config

import (
	"regexp"

	"go.yaml.in/yaml/v4"
)

// entry is one key of a mapping, with its value.
type entry struct {
	// name is the key in the form by which keys are compared.
	name      string
	key, node *yaml.Node
}

// entries lists a mapping with its merge keys applied, and reports keys that repeat once folded.
func (v *value) entries(want string, fold func(string) string) ([]entry, bool) {
	if !v.isMapping() {
		v.failf("expected %s, not %s", want, shapeOf(v.node))
		return nil, false
	}
	return v.flatten(v.node, fold), true
}

func (v *value) flatten(mapping *yaml.Node, fold func(string) string) []entry {
	var own, merged []entry
	lines := make(map[string]int, len(mapping.Content)/2)
	for _, e := range pairsOf(mapping) {
		if e.key.Kind != yaml.ScalarNode {
			v.failAt(e.key, "expected a name, not %s", shapeOf(e.key))
			continue
		}
		if e.key.ShortTag() == "!!merge" {
			merged = append(merged, v.mergedEntries(e.node, fold)...)
			continue
		}
		e.name = fold(e.key.Value)
		if line, repeated := lines[e.name]; repeated {
			v.failAt(e.key, "this key is already set on line %d; remove or rename one of the two", line)
			continue
		}
		lines[e.name] = e.key.Line
		own = append(own, e)
	}
	// YAML's rule: a mapping's own keys win, then the earliest merged one.
	for _, e := range merged {
		if _, overridden := lines[e.name]; !overridden {
			lines[e.name] = e.key.Line
			own = append(own, e)
		}
	}
	return own
}

func (v *value) mergedEntries(node *yaml.Node, fold func(string) string) []entry {
	var merged []entry
	for _, source := range itemsOf(followAlias(node)) {
		if mapping := followAlias(source); mapping.Kind == yaml.MappingNode {
			merged = append(merged, v.flatten(mapping, fold)...)
		} else {
			v.failAt(node, "<< merges mappings; write <<: *name, where &name marks a mapping")
		}
	}
	return merged
}

// itemsOf lets a single value stand for a list of one.
func itemsOf(node *yaml.Node) []*yaml.Node {
	switch {
	case node.Kind == yaml.SequenceNode:
		return node.Content
	case isNull(node):
		return nil
	}
	return []*yaml.Node{node}
}

// pairsOf puts back together a number that YAML split at its comma. {input: 0,15} parses as input: 0
// and a key 15, which would be explained as an unknown field.
func pairsOf(mapping *yaml.Node) []entry {
	pairs := make([]entry, 0, len(mapping.Content)/2)
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key, node := followAlias(mapping.Content[i]), mapping.Content[i+1]
		if last := len(pairs) - 1; last >= 0 && isNull(node) && continuesNumber(pairs[last].node, key) {
			joined := *pairs[last].node
			joined.Value += "," + key.Value
			pairs[last].node = &joined
			continue
		}
		pairs = append(pairs, entry{key: key, node: node})
	}
	return pairs
}

var numberWithComma = regexp.MustCompile(`^\$?[\d.,]{0,20}\d,\d`)

func continuesNumber(previous, key *yaml.Node) bool {
	adjacent := key.Line == previous.Line && key.Column == previous.Column+len(previous.Value)+1
	return adjacent && len(previous.Value) <= 20 && numberWithComma.MatchString(previous.Value+","+key.Value)
}
