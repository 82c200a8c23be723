package testbed_test

import (
	"testing"

	"tradewind/internal/testbed"
)

func TestSentinelFailsOverAndBack(t *testing.T) {
	s := testbed.StartSentinel(t)
	for range 2 {
		before := s.Master()
		s.Failover()
		if err := s.Master().Client().Set(t.Context(), "key", 1, 0).Err(); err != nil || s.Master() == before {
			t.Fatalf("no other server takes writes after a failover: %v", err)
		}
	}
}
