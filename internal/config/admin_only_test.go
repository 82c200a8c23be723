package config

import (
	"os"
	"path/filepath"
	"testing"
)

func TestLoadAdminIgnoresTheRestOfTheFile(t *testing.T) {
	t.Setenv("ADMIN_KEY", "secret")
	for name, c := range map[string]struct {
		text, listen string
		token        Secret
		tokenFails   bool
	}{
		"unset provider key":  {text: "backends: {a: {api_key: {env: UNSET_KEY}}}\nadmin: {token: {env: ADMIN_KEY}}", listen: "127.0.0.1:9090", token: "secret"},
		"unset token":         {text: "admin: {listen: \"0.0.0.0:1\", token: {env: UNSET_KEY}}", listen: "0.0.0.0:1", tokenFails: true},
		"bad syntax around":   {text: "models: {\nadmin:\n  listen: 127.0.0.1:2\n\n# note\n  token: {env: ADMIN_KEY}\nx: [", listen: "127.0.0.1:2", token: "secret"},
		"bad syntax, default": {text: "models: {", listen: "127.0.0.1:9090"},
		"bad syntax within":   {text: "admin: {listen: ["},
		"bad address":         {text: "admin: {listen: nowhere}"},
		"empty":               {},
	} {
		path := filepath.Join(t.TempDir(), "t.yaml")
		if err := os.WriteFile(path, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		admin, tokenErr, err := LoadAdmin(path)
		if (err != nil) != (c.listen == "") || err == nil && (admin.Listen.String() != c.listen || admin.Token != c.token || (tokenErr != nil) != c.tokenFails) {
			t.Errorf("%s: got %v, %v, %v", name, admin.Listen, tokenErr, err)
		}
	}
}
