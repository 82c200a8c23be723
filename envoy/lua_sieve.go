package envoy

import (
	_ "embed"
	"fmt"
	"strings"

	"tradewind/internal/llm"
)

//go:embed lua/sieve.lua
var sieveLua string

// SieveLua is the sieve with every set of orders in it, so that a ticket need only give the number of one.
func SieveLua() string {
	var table strings.Builder
	for number, orders := range llm.AllSieveOrders() {
		// Go and Lua quote these ASCII texts alike.
		fmt.Fprintf(&table, "[%d] = { keep = %q, note = %q, finish = %s, hints = %s, hide = %s, unfinished = %q },\n",
			number, orders.Keep, orders.Note, luaList(orders.Finish), luaList(orders.Hints), luaList(orders.Hide), orders.Unfinished)
	}
	return strings.Replace(sieveLua, "--[[orders]]", table.String(), 1)
}

func luaList(texts []string) string {
	var list strings.Builder
	list.WriteString("{")
	for _, text := range texts {
		fmt.Fprintf(&list, "%q,", text)
	}
	return list.String() + "}"
}
