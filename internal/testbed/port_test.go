package testbed_test

import (
	"testing"

	"tradewind/internal/testbed"
)

func TestFreeAddrNeverRepeatsWithinATest(t *testing.T) {
	seen := map[string]bool{}
	// Enough draws that chance alone would repeat one.
	for range 500 {
		addr := testbed.FreeAddr(t)
		if seen[addr] {
			t.Fatalf("%s was handed out twice", addr)
		}
		seen[addr] = true
	}
}
