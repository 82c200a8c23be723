package rig

import (
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"tradewind/envoy"
)

// Envoy is a real Envoy with its admin endpoint on loopback.
type Envoy struct {
	*envoy.Process
	Output Output
	Admin  string

	t testing.TB
}

// EnvoyOptions are optional.
type EnvoyOptions struct {
	Env      []string
	LogLevel string
}

// StartEnvoy runs bootstrap, whose admin endpoint must be at admin, with one worker. The test fails if Envoy is
// missing, or if its Lua raised an error, which Envoy itself would only log.
func StartEnvoy(t testing.TB, bootstrap, admin string, options EnvoyOptions) *Envoy {
	t.Helper()
	binary, err := envoy.Find(t.Context(), false, os.Stderr)
	if err != nil {
		t.Fatalf("%v\n`make test` fetches it.", err)
	}
	file := filepath.Join(t.TempDir(), "envoy.yaml")
	WriteFile(t, file, bootstrap)
	e := &Envoy{Admin: admin, t: t}
	e.Process, err = envoy.Start(envoy.ProcessOptions{
		Binary: binary, BootstrapFile: file, Concurrency: 1, LogLevel: options.LogLevel, Env: options.Env, Output: &e.Output,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if errors := e.Stat(`lua\..*errors$`); errors > 0 {
			t.Errorf("Envoy's Lua raised %d errors", errors)
		}
		e.Stop()
		if t.Failed() {
			t.Logf("Envoy printed:\n%s", tail(e.Output.String()))
		}
	})
	return e
}

// Get returns an admin page, or "" if there is none to be had.
func (e *Envoy) Get(path string) string { return Fetch("http://" + e.Admin + path) }

// Stat sums the counters and gauges whose names match a regular expression.
func (e *Envoy) Stat(pattern string) (sum int) {
	for line := range strings.Lines(e.Get("/stats?usedonly&filter=" + url.QueryEscape(pattern))) {
		value, _ := strconv.Atoi(strings.TrimSpace(line[strings.LastIndexByte(line, ':')+1:]))
		sum += value
	}
	return sum
}

// AwaitReady waits until Envoy is serving.
func (e *Envoy) AwaitReady() {
	e.t.Helper()
	Eventually(e.t, "Envoy has started its listeners", func() bool {
		select {
		case <-e.Done():
			e.t.Fatalf("Envoy ended: %v", e.Err())
		default:
		}
		return e.Stat(`^listener_manager\.workers_started$`) == 1
	})
}

// AwaitExtprocs waits until Envoy takes exactly count extprocs to be healthy.
func (e *Envoy) AwaitExtprocs(count int) {
	e.t.Helper()
	Eventually(e.t, strconv.Itoa(count)+" extprocs are healthy", func() bool {
		return e.Stat(`^cluster\.tradewind_extproc\.membership_healthy$`) == count
	})
}

// WriteFile replaces a file in one step.
func WriteFile(t testing.TB, path, content string) {
	t.Helper()
	if err := os.WriteFile(path+".new", []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(path+".new", path); err != nil {
		t.Fatal(err)
	}
}
