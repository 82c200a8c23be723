package config

import (
	"fmt"
	"strconv"

	"github.com/invopop/jsonschema"
	"go.yaml.in/yaml/v4"
)

// kind is all that is known of one sort of value: how to read it, its default, and its JSON Schema.
// The file format is one kind, configKind, composed of smaller ones.
type kind[T any] struct {
	// read reports mistakes through v. What it is given to fill already holds the default.
	read func(v *value, into *T)
	// preset writes the default; nil leaves the zero value.
	preset func(into *T)
	schema jsonschema.Schema
}

func (k kind[T]) fresh() T {
	var t T
	if k.preset != nil {
		k.preset(&t)
	}
	return t
}

// orElse gives a scalar kind a default, which is read as if the file held it.
func (k kind[T]) orElse(fallback any) kind[T] {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: fmt.Sprint(fallback)}
	read := k.read
	k.preset = func(into *T) { read(&value{node: node, at: node}, into) }
	k.schema.Default = fallback
	if _, printed := fallback.(fmt.Stringer); printed {
		k.schema.Default = node.Value
	}
	return k
}

// then adds a step after reading. It runs even when a part is broken, so that one mistake does not
// hide an unrelated one.
func (k kind[T]) then(step func(v *value, got *T)) kind[T] {
	read := k.read
	k.read = func(v *value, into *T) {
		read(v, into)
		step(v, into)
	}
	return k
}

// convert makes a kind out of another, by a step that runs only on a sound value.
func convert[From, T any](from kind[From], step func(v *value, got From, into *T)) kind[T] {
	return kind[T]{schema: from.schema, read: func(v *value, into *T) {
		got := from.fresh()
		if from.read(v, &got); !v.broken {
			step(v, got, into)
		}
	}}
}

// pointerTo is nil when the file leaves the value out.
func pointerTo[T any](k kind[T]) kind[*T] {
	return convert(k, func(_ *value, got T, into **T) { *into = &got })
}

// shortOrLong reads a mapping with long, and anything else with short.
func shortOrLong[T any](short, long kind[T]) kind[T] {
	return kind[T]{schema: anyOf(short.schema, long.schema), preset: long.preset, read: func(v *value, into *T) {
		if v.node.Kind == yaml.MappingNode {
			long.read(v, into)
		} else {
			short.read(v, into)
		}
	}}
}

// listOf keeps broken items, so that the result lines up with the value's children.
func listOf[T any](item kind[T]) kind[[]T] {
	schema := anyOf(jsonschema.Schema{Type: "array", Items: &item.schema}, item.schema)
	return kind[[]T]{schema: schema, read: func(v *value, into *[]T) {
		if isNull(v.node) {
			v.failf("has no value; write a list, as in [a, b]")
		}
		*into = nil
		for i, node := range itemsOf(v.node) {
			label := ""
			if node != v.node {
				label = "[" + strconv.Itoa(i) + "]"
			}
			got := item.fresh()
			item.read(v.child(label, nil, node), &got)
			*into = append(*into, got)
		}
	}}
}

// naming is the rule for the keys of a mapping whose keys the user chooses.
type naming struct {
	// fold gives the form in which a name is compared and stored.
	fold  func(string) string
	check func(string) error
}

func asTyped(name string) string { return name }

// mapOf keeps broken entries, so that references to them are not reported as well.
func mapOf[T any](names naming, item kind[T]) kind[map[string]T] {
	schema := jsonschema.Schema{Type: "object", AdditionalProperties: &item.schema}
	return kind[map[string]T]{schema: schema, read: func(v *value, into *map[string]T) {
		entries, _ := v.entries("a mapping, as in {name: …}", names.fold)
		if len(entries) > 0 {
			*into = make(map[string]T, len(entries))
		}
		for _, e := range entries {
			label := e.name
			if err := names.check(e.name); err != nil {
				v.failAt(e.key, "%v", err)
				label = "?" // What is not a name could be anything, a pasted key included.
			}
			got := item.fresh()
			item.read(v.child(label, e.key, e.node), &got)
			(*into)[e.name] = got
		}
	}}
}

// notEmpty refuses a list or mapping with nothing in it.
func (k kind[T]) notEmpty(advice string) kind[T] {
	read := k.read
	k.read = func(v *value, into *T) {
		if isNull(v.node) || (v.node.Kind != yaml.ScalarNode && len(v.node.Content) == 0) {
			v.failf("is empty; %s", advice)
			return
		}
		read(v, into)
	}
	return k
}
