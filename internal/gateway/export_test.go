package gateway

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"tradewind/internal/admin"
	"tradewind/internal/testbed"
)

// CallsOfXDS lists the calls that every feature adds.
func CallsOfXDS(t *testing.T) []admin.Call {
	t.Helper()
	file := filepath.Join(t.TempDir(), "tradewind.yaml")
	text := "admin: {listen: " + testbed.FreeAddr(t) + "}\nbackends: {a: {url: 'http://127.0.0.1:1/v1'}}\nmodels: {m: {targets: [{backend: a}]}}\n"
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := newControl(t.Context(), XDSOptions{ConfigFile: file, Listen: testbed.FreeAddr(t), Log: slog.New(slog.DiscardHandler)}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.close)
	return c.calls
}
