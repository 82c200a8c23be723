package envoy

import (
	_ "embed"
	"net/url"
	"slices"
	"strings"
)

//go:embed lua/query.lua
var queryLua string

// QueryLua is a script that removes the dropped parameters, in any letter case, and sets the fixed ones.
// The names must need no escaping in a URL.
func QueryLua(dropped []string, fixed map[string]string) string {
	added, dropped := url.Values{}, slices.Clone(dropped)
	for name, value := range fixed {
		added.Set(name, value)
		dropped = append(dropped, name)
	}
	slices.Sort(dropped)
	return strings.NewReplacer(
		"{{dropped}}", "&"+strings.ToLower(strings.Join(dropped, "&"))+"&",
		"{{added}}", added.Encode(),
	).Replace(queryLua)
}
