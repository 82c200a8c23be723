package mock

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestSerialPrefillMakesPromptsWaitTheirTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for serial, want := range map[bool]time.Duration{false: time.Second, true: 3 * time.Second} {
			s := New(Options{PrefillRate: 1000, SerialPrefill: serial})
			s.newSchedule(2000, Fault{})
			if got := s.newSchedule(1000, Fault{}).until(0); got != want {
				t.Errorf("serial %t: the second prompt takes %v, want %v", serial, got, want)
			}
		}
	})
}
