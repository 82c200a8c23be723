package rig

import (
	"path/filepath"
	"slices"
	"strings"
)

// ConfigFile is the path of the gateway's config.
func (g *Gateway) ConfigFile() string { return filepath.Join(g.Folder, "tradewind.yaml") }

// StartCLI starts an operator's command against the gateway. Unless args name --admin, it reads the gateway's
// config, and it has none of Options.Env.
func (g *Gateway) StartCLI(args ...string) *Process {
	g.t.Helper()
	if !strings.Contains(strings.Join(args, " "), "--admin") {
		args = append(slices.Clip(args), "-c", g.ConfigFile())
	}
	return Command(g.t, nil, args...)
}

// CLI runs a command that must succeed, and returns what it printed.
func (g *Gateway) CLI(args ...string) string {
	g.t.Helper()
	p := g.StartCLI(args...)
	if code := p.Wait(); code != 0 {
		g.t.Fatalf("tradewind %s exited with %d:\n%s", strings.Join(args, " "), code, p.Output.String())
	}
	return p.Output.String()
}
