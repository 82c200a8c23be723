package config

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"
)

// value is one place in the file. Reading leaves a tree of them, which the checks that span several
// fields use to learn what was written, and where. The methods that only ask are safe on nil.
type value struct {
	*reader
	parent *value
	// label is the field's canonical name, the entry's name, or [index].
	label string
	// node is the content, with any alias followed; at is where a mistake in it is shown.
	node, at *yaml.Node
	children []*value
	// broken is set once a mistake is reported here or below, so that its symptoms are not reported too.
	broken bool
}

// child adds a value below v. A scalar's mistakes are shown at the scalar, and a section's at its key.
func (v *value) child(label string, key, node *yaml.Node) *value {
	c := &value{reader: v.reader, parent: v, label: label, node: followAlias(node), at: node}
	if key != nil && (node.Kind == yaml.MappingNode || node.Kind == yaml.SequenceNode || isNull(node)) {
		c.at = key
	}
	v.children = append(v.children, c)
	return c
}

// field is nil unless the file has it.
func (v *value) field(name string) *value {
	if v == nil {
		return nil
	}
	for _, c := range v.children {
		if c.label == name {
			return c
		}
	}
	return nil
}

func (v *value) has(name string) bool { return v.field(name) != nil }

// isBroken is false for a value that the file leaves out, since its default stands.
func (v *value) isBroken() bool { return v != nil && v.broken }

// isMapping counts a key with nothing after it as an empty mapping.
func (v *value) isMapping() bool { return v.node.Kind == yaml.MappingNode || isNull(v.node) }

func (v *value) each() []*value {
	if v == nil {
		return nil
	}
	return v.children
}

func (v *value) failf(format string, args ...any) { v.failAt(v.at, format, args...) }

func (v *value) failAt(at *yaml.Node, format string, args ...any) {
	v.report(Problem{Line: at.Line, Column: at.Column, Field: v.fieldPath(), Message: fmt.Sprintf(format, args...)})
	for ; v != nil; v = v.parent {
		v.broken = true
	}
}

func (v *value) fieldPath() string {
	if v.parent == nil {
		return ""
	}
	above := v.parent.fieldPath()
	if above == "" || v.parent.node.Kind == yaml.SequenceNode || v.label == "" {
		return above + v.label
	}
	return above + "." + v.label
}

// text is a scalar as it was typed, so that 1.10 and 2024-10-21 stay what they are. Anything else is
// reported, with want as the advice.
func (v *value) text(want string) (string, bool) {
	text := strings.TrimSpace(v.node.Value)
	switch {
	case v.node.Kind != yaml.ScalarNode:
		v.failf("expected %s, not %s", want, shapeOf(v.node))
	case v.node.Style&yaml.TaggedStyle != 0 && v.node.ShortTag() != "!!str":
		v.failf("YAML tags are not supported; write %s, in quotes if it starts with !", want)
	case isNull(v.node) || text == "":
		v.failf("has no value; write %s", want)
	default:
		return text, true
	}
	return "", false
}

func shapeOf(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "a mapping"
	case yaml.SequenceNode:
		return "a list"
	default:
		return "a single value"
	}
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

func followAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
