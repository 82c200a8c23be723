package routing

import (
	"fmt"

	"github.com/cespare/xxhash/v2"
)

// TargetID names one model on one backend. It survives reloads and is the same on every replica. Its fixed
// length lets Envoy look for it in a list by substring.
func TargetID(model, backend, backendModel string) string {
	return fmt.Sprintf("%016x", xxhash.Sum64String(model+"\x00"+backend+"\x00"+backendModel))
}
