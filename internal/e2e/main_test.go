// Package e2e tests the gateway as its users see it, on real Envoy and real Redis.
package e2e

import (
	"fmt"
	"strings"
	"testing"

	"tradewind/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// inOrder is a config whose model "m" tries the backends in turn. They are named a, b, c and so on.
// modelFields is added to the model's own, as in "timeouts: {first_token: 1s}".
func inOrder(modelFields string, backends ...*rig.Backend) string {
	var declared, targets []string
	for i, backend := range backends {
		declared = append(declared, fmt.Sprintf("%c: {url: %q}", 'a'+i, backend.URL))
		targets = append(targets, fmt.Sprintf("{backend: %c}", 'a'+i))
	}
	return fmt.Sprintf("backends: {%s}\nmodels: {m: {strategy: ordered, targets: [%s], %s}}\n",
		strings.Join(declared, ", "), strings.Join(targets, ", "), modelFields)
}

// withAndWithoutExtprocs runs test twice, each time on a gateway of its own: as usual, and with every extproc down.
func withAndWithoutExtprocs(t *testing.T, test func(t *testing.T, start func(rig.Options) *rig.Gateway)) {
	t.Helper()
	for name, down := range map[string]bool{"picked": false, "fallback": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, func(options rig.Options) *rig.Gateway {
				g := rig.Start(t, options)
				if down {
					g.KillExtprocs()
				}
				return g
			})
		})
	}
}
