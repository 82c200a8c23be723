package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/routing"
)

// The tenants share one set of fallback routes, so only the script that reads the model keeps them apart.
func TestTenantsModelsBindSharedFallbackRoutes(t *testing.T) {
	t.Parallel()
	patterns := []routing.Pattern{"large", "la*", "*ll", "*ar*", "s*l", "a.b*%", "*"}
	dead, live := rig.StartMock(t, mock.Options{}), rig.StartMock(t, mock.Options{Tokens: 2})
	dead.Stop()
	var names, tenants []string
	for i, pattern := range patterns {
		names = append(names, fmt.Sprint("t", i))
		tenants = append(tenants, fmt.Sprintf("t%d: {api_keys: [{env: KEY_t%[1]d}], models: [down, %q]}", i, pattern))
	}
	g := rig.Start(t, rig.Options{Env: keysOf(names...), Config: fmt.Sprintf(`
backends: {dead: {url: %q}, live: {url: %q}}
models: {down: {fallback: small, targets: [{backend: dead}]}, small: {targets: [{backend: live}]}, "*": {targets: [{backend: live}]}}
tenants: {%s}`, dead.URL, live.URL, strings.Join(tenants, ", "))})

	pickedThenFallback(t, g, func(t *testing.T) {
		for i, pattern := range patterns {
			expect := func(model string, allowed bool, otherwise int) {
				want := map[bool]int{true: http.StatusOK, false: otherwise}[allowed]
				if reply := g.Chat(model, as(names[i])...); reply.Status != want {
					t.Errorf("with %q, %q should give %d: %v", pattern, model, want, reply)
				}
			}
			for _, model := range []string{"large", "larger", "small", "l", "sl", "a.b-%", "axb-%", "LARGE"} {
				expect(model, pattern.Matches(model), http.StatusNotFound)
			}
			expect("down", pattern.Matches("small"), http.StatusServiceUnavailable)
		}
	})
}
