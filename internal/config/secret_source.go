package config

import (
	"os"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/net/http/httpguts"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tradewind/internal/store"
)

const secretForms = "{env: NAME} or {file: path}"

var secretKind = secretWith(whole[Secret])

// secretWith is {env: NAME} or {file: path}, with any further fields beside them.
func secretWith[T any](place func(*T) *Secret, more ...field[T]) kind[T] {
	sources := object("secret", append([]field[T]{
		optional("env", "The environment variable that holds the secret.", convert(anyText("a variable's name"), readEnvSecret), place),
		optional("file", "The file that holds the secret. It is read again when it changes.", convert(fileKind, readFileSecret), place),
	}, more...)...)

	k := sources
	k.read = func(v *value, into *T) {
		switch {
		case isNull(v.node):
			v.failf("has no value; write %s", secretForms)
		case v.node.Kind != yaml.MappingNode:
			v.failf("a secret is not written in the config file, and $NAME is not expanded; write %s", secretForms)
		default:
			sources.read(v, into)
			if v.has("env") && v.has("file") || !v.has("env") && !v.has("file") && !v.broken {
				v.failf("needs exactly one source; write %s", secretForms)
			}
		}
	}
	return k.unlessOffline()
}

// conventionalVariable tells a variable's name from a key pasted in its place: many keys, such as
// gsk_…, are valid names.
var conventionalVariable = regexp.MustCompile(`^[A-Z][A-Z0-9]{0,15}(_[A-Z0-9]{1,16}){0,8}$`)

func readEnvSecret(v *value, name string, into *Secret) {
	text, isSet := os.LookupEnv(name)
	subject, advice := "this environment variable", "write the variable's name here, with no $, and not its value"
	if conventionalVariable.MatchString(name) {
		subject, advice = "the environment variable "+name, "export it, or use {file: path}"
	}
	if !isSet {
		v.failf("%s is not set; %s", subject, advice)
		return
	}
	acceptSecret(v, subject, text, into)
}

func readFileSecret(v *value, data []byte, into *Secret) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		v.failf("this file is not text; save it as UTF-8")
		return
	}
	acceptSecret(v, "this file", string(text), into)
}

func acceptSecret(v *value, subject, text string, into *Secret) {
	switch text = strings.TrimSpace(text); {
	case text == "":
		v.failf("%s is empty; put the secret in it", subject)
	case !httpguts.ValidHeaderFieldValue(text):
		v.failf("%s holds a line break or control character, which an HTTP header cannot carry; leave only the secret in it", subject)
	default:
		*into = Secret(text)
	}
}

var redisKind = shortOrLong(
	scalar("a Redis URL, or "+secretForms, ofType("string"), func(text string) (Secret, error) { return Secret(text), nil }),
	secretKind,
).then(func(v *value, address *Secret) {
	if v.broken {
		return
	}
	if err := store.CheckURL(string(*address)); err != nil {
		v.failf("%v", err)
	}
})
