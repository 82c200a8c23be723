// Package envoy holds what runs in or around the Envoy binary: its bootstrap, its Lua, and its process.
package envoy

import _ "embed"

// The Lua that the xds server puts into Envoy's filters. Each file says what it is for.
var (
	//go:embed lua/tried.lua
	TriedLua string
	//go:embed lua/trust.lua
	TrustLua string
	//go:embed lua/read_model.lua
	ReadModelLua string
	//go:embed lua/rename_model.lua
	RenameModelLua string
)
