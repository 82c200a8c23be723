package routing

import "strings"

// Pattern is a model name, or one with a single * in it, or *text*. These are the forms that Envoy's
// own string matchers can test, so the fallback routes agree with the picker on every name.
type Pattern string

// Valid reports whether p has one of the supported forms.
func (p Pattern) Valid() bool {
	switch strings.Count(string(p), "*") {
	case 0, 1:
		return p != ""
	case 2:
		return len(p) > 2 && p[0] == '*' && p[len(p)-1] == '*'
	}
	return false
}

// Exact reports whether p is a plain name.
func (p Pattern) Exact() bool { return !strings.Contains(string(p), "*") }

// Parts splits a pattern that is not exact into what a name must start with, contain and end with.
func (p Pattern) Parts() (prefix, infix, suffix string) {
	prefix, suffix, _ = strings.Cut(string(p), "*")
	if infix, twoStars := strings.CutSuffix(suffix, "*"); twoStars {
		return "", infix, ""
	}
	return prefix, "", suffix
}

// Matches reports whether name fits p.
func (p Pattern) Matches(name string) bool {
	if p.Exact() {
		return name == string(p)
	}
	prefix, infix, suffix := p.Parts()
	return strings.HasPrefix(name, prefix) && strings.Contains(name, infix) && strings.HasSuffix(name, suffix)
}
