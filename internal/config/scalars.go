package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/invopop/jsonschema"

	"tradewind/internal/routing"
)

// errExpected makes a scalar kind answer with its own description of what to write.
var errExpected = errors.New("unexpected value")

// scalar is a kind read from text. The errors of parse become messages, so they must not repeat the
// text except through quote.
func scalar[T any](want string, schema jsonschema.Schema, parse func(text string) (T, error)) kind[T] {
	return kind[T]{schema: schema, read: func(v *value, into *T) {
		text, ok := v.text(want)
		if !ok {
			return
		}
		switch got, err := parse(text); {
		case errors.Is(err, errExpected):
			v.failf("expected %s", want)
		case err != nil:
			v.failf("%v", err)
		default:
			*into = got
		}
	}}
}

// checkedText is a string that check accepts.
func checkedText(want string, check func(string) error) kind[string] {
	return scalar(want, ofType("string"), func(text string) (string, error) { return text, check(text) })
}

func anyText(want string) kind[string] {
	return checkedText(want, func(string) error { return nil })
}

var boolKind = scalar("true or false", ofType("boolean"), parseBool)

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, errExpected
}

// enum is one of choices, written in any letter case.
func enum[T any](noun string, choices []T) kind[T] {
	names := make([]string, len(choices))
	schema := ofType("string")
	for i, choice := range choices {
		names[i] = fmt.Sprint(choice)
		schema.Enum = append(schema.Enum, names[i])
	}
	want := "one of " + strings.Join(names, ", ")
	return kind[T]{schema: schema, read: func(v *value, into *T) {
		text, ok := v.text(want)
		if !ok {
			return
		}
		folded := foldField(text)
		if i := slices.IndexFunc(names, func(name string) bool { return foldField(name) == folded }); i >= 0 {
			*into = choices[i]
		} else if meant, found := v.closest(text, slices.Values(names)); found {
			v.failf("unknown %s %s; did you mean %s?", noun, quote(text), meant)
		} else {
			v.failf("unknown %s %s; write %s", noun, quote(text), want)
		}
	}}
}

var scopeKind = enum("scope", routing.Scopes).orElse(routing.Global)

// Names go into headers, metric labels and Redis keys, so they keep to what is safe in all three.
var (
	validName  = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)
	nameKind   = checkedText("a name", checkName)
	plainNames = naming{fold: asTyped, check: checkName}
)

const maxName = 64

func checkName(name string) error {
	if len(name) > maxName || !validName.MatchString(name) {
		return fmt.Errorf(`a name has 1 to %d characters, each a letter, a digit, ".", "_" or "-"`, maxName)
	}
	return nil
}

var complianceKind = listOf(nameKind).then(func(_ *value, labels *[]string) {
	for i, label := range *labels {
		(*labels)[i] = strings.ToLower(label)
	}
	slices.Sort(*labels)
	*labels = slices.Compact(*labels)
})
