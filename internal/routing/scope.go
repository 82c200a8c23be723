package routing

import "strings"

// Scope is a residency boundary.
type Scope string

// Global is the scope that holds all others.
const Global Scope = "GLOBAL"

// Scopes lists every scope.
var Scopes = []Scope{Global, "US", "EUROPE", "APAC", "CANADA"}

// ParseScope reads a scope in any letter case.
func ParseScope(text string) (Scope, bool) {
	for _, scope := range Scopes {
		if strings.EqualFold(text, string(scope)) {
			return scope, true
		}
	}
	return "", false
}

// Contains reports whether a place in scope inner lies within s.
// A place of unknown scope is Global, and so lies within no narrower scope.
func (s Scope) Contains(inner Scope) bool { return s == Global || s == inner }
