package config

// notSupported lists, by section, names that are planned but not built. Accepting one would promise
// a limit or a behaviour that nothing enforces, and calling it a typo would mislead.
var notSupported = map[string][]string{
	"file":   {"pools", "deployments"},
	"egress": {"proxy", "no_proxy"},
	"region": {"rtt"},
	"target": {"deployment"},
}

func findNotSupported(section, folded string) (string, bool) {
	for _, name := range notSupported[section] {
		if foldField(name) == folded {
			return name, true
		}
	}
	return "", false
}
