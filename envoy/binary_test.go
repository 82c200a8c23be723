package envoy

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// writeScript puts a shell script named envoy in dir, and returns its path.
func writeScript(t *testing.T, dir, body string) string {
	t.Helper()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(dir, "envoy")
	syscall.ForkLock.RLock() // See unpackBinary.
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func reportVersion(version string) string {
	return "echo; echo 'envoy  version: b2d89e0a/" + version + "/Clean/RELEASE/BoringSSL'"
}

// hideInstalledEnvoy leaves Find with nothing to find, and returns where it would cache Envoy.
func hideInstalledEnvoy(t *testing.T) string {
	t.Helper()
	t.Setenv(binaryVariable, "")
	for _, variable := range []string{"PATH", "HOME", "XDG_CACHE_HOME"} {
		t.Setenv(variable, t.TempDir())
	}
	cached, err := cachedBinaryPath(DefaultVersion)
	if err != nil {
		t.Fatal(err)
	}
	return cached
}

func wantErrorWith(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func TestFindPrefersVariableThenPathThenCache(t *testing.T) {
	cached := hideInstalledEnvoy(t)
	wantFound := func(want string) {
		t.Helper()
		if got, err := Find(t.Context(), false, nil); got != want || err != nil {
			t.Fatalf("Find() = %q, %v; want %q", got, err, want)
		}
	}
	script := reportVersion(DefaultVersion)

	wantFound(writeScript(t, filepath.Dir(cached), script))
	wantFound(writeScript(t, os.Getenv("PATH"), script))
	named := writeScript(t, t.TempDir(), script)
	t.Setenv(binaryVariable, named)
	wantFound(named)
}

func TestFindListsWaysToInstall(t *testing.T) {
	hideInstalledEnvoy(t)
	_, err := Find(t.Context(), false, nil)
	wantErrorWith(t, err, "--download-envoy", "PATH", binaryVariable, "docker-compose.yaml")
}

func TestFindDoesNotPassOverAWrongVariable(t *testing.T) {
	hideInstalledEnvoy(t)
	writeScript(t, os.Getenv("PATH"), reportVersion(DefaultVersion))
	t.Setenv(binaryVariable, filepath.Join(t.TempDir(), "misspelt"))
	_, err := Find(t.Context(), false, nil)
	wantErrorWith(t, err, binaryVariable, "misspelt")
}

func TestFindChecksVersion(t *testing.T) {
	for name, test := range map[string]struct{ script, wantError string }{
		"oldest":          {script: reportVersion(OldestVersion)},
		"development":     {script: reportVersion("1.41.0-dev")},
		"three digits":    {script: reportVersion("1.100.0")},
		"next major":      {script: reportVersion("2.0.0")},
		"too old":         {reportVersion("1.36.9"), "is Envoy 1.36.9, and Tradewind needs 1.37.0 or later"},
		"one digit":       {reportVersion("1.9.0"), "is Envoy 1.9.0"},
		"another program": {"echo Laravel Envoy 2.10.0", "is not the Envoy proxy"},
		"does not run":    {"echo GLIBC_2.31 not found >&2; exit 1", "GLIBC_2.31 not found"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(binaryVariable, writeScript(t, t.TempDir(), test.script))
			_, err := Find(t.Context(), false, nil)
			if test.wantError != "" {
				wantErrorWith(t, err, test.wantError)
			} else if err != nil {
				t.Fatal(err)
			}
		})
	}
}
