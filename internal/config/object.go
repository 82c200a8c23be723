package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/invopop/jsonschema"
)

// field is one named part of a T. Its declaration drives reading, suggestions and the schema.
type field[T any] struct {
	kind[T]
	name     string
	required bool
}

// optional declares a field that is read with k and stored at place.
func optional[T, V any](name, description string, k kind[V], place func(*T) *V) field[T] {
	f := field[T]{name: name, schema: k.schema}
	f.schema.Description = description
	f.read = func(v *value, into *T) { k.read(v, place(into)) }
	if k.preset != nil {
		f.preset = func(into *T) { k.preset(place(into)) }
	}
	return f
}

// required declares a field that must be present. Its description is shown when it is not.
func required[T, V any](name, description string, k kind[V], place func(*T) *V) field[T] {
	f := optional(name, description, k, place)
	f.required = true
	return f
}

// fieldsWithin makes the fields of a part into fields of the T that holds it.
func fieldsWithin[T, Part any](place func(*T) *Part, fields ...field[Part]) []field[T] {
	lifted := make([]field[T], len(fields))
	for i, f := range fields {
		lifted[i] = optional(f.name, f.schema.Description, f.kind, place)
		lifted[i].required = f.required
	}
	return lifted
}

// whole is the place of a field that sets or consults several parts of a T.
func whole[T any](t *T) *T { return t }

// object is a mapping with fixed fields. They are read in the order given here, whatever the file's
// order. Editors show the title.
func object[T any](title string, fields ...field[T]) kind[T] {
	schema := jsonschema.Schema{Title: title, Type: "object", Properties: jsonschema.NewProperties(), AdditionalProperties: jsonschema.FalseSchema}
	var names, folded []string
	for _, f := range fields {
		names, folded = append(names, f.name), append(folded, foldField(f.name))
		schema.Properties.Set(f.name, &f.schema)
		if f.required {
			schema.Required = append(schema.Required, f.name)
		}
	}
	want := "a mapping with the fields " + strings.Join(names, ", ")

	preset := func(into *T) {
		for _, f := range fields {
			if f.preset != nil {
				f.preset(into)
			}
		}
	}
	read := func(v *value, into *T) {
		entries, ok := v.entries(want, foldField)
		if !ok {
			return
		}
		var unknown []entry
		for _, e := range entries {
			if i := slices.Index(folded, e.name); i >= 0 {
				v.child(names[i], e.key, e.node)
			} else if !holdsAnchors(v, e) {
				unknown = append(unknown, e)
			}
		}
		for _, e := range unknown {
			refuseField(v, e, names)
		}
		for _, f := range fields {
			switch c := v.field(f.name); {
			case c == nil && f.required:
				v.failf("%s is missing. %s", f.name, f.schema.Description)
			case c != nil && !c.broken:
				f.read(c, into)
			}
		}
	}
	return kind[T]{read: read, preset: preset, schema: schema}
}

var wordSeparators = strings.NewReplacer("_", "", "-", "")

// foldField makes max_body, max-body, maxBody and MAX_BODY one name.
func foldField(name string) string { return wordSeparators.Replace(strings.ToLower(name)) }

func holdsAnchors(v *value, e entry) bool {
	return v.parent == nil && strings.HasPrefix(strings.ToLower(e.key.Value), "x-")
}

var fieldLike = regexp.MustCompile(`^[A-Za-z_-]{1,24}$`)

func refuseField(v *value, e entry, names []string) {
	// A stray key may be a secret that lost its place, as in {sk-…} or {api_key:sk-…}.
	typed, _, glued := strings.Cut(e.key.Value, ":")
	meant, found := v.closest(typed, slices.Values(names))
	subject := "unknown field"
	if fieldLike.MatchString(typed) && (found || !isNull(e.node)) {
		subject += " " + quote(typed)
	}
	switch {
	case !found:
		v.failAt(e.key, "%s; the fields here are %s", subject, strings.Join(names, ", "))
		return
	case glued:
		v.failAt(e.key, "put a space after the colon, as in \"%s: …\"", meant)
	default:
		v.failAt(e.key, "%s; did you mean %s?", subject, meant)
	}
	if !v.has(meant) {
		// The field is not also missing.
		v.child(meant, e.key, e.node).broken = true
	}
}
