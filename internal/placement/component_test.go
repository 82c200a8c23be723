//go:build components

package placement

import (
	"fmt"
	"testing"
	"time"
)

func TestComponentHiGHSPlacesNoMore(t *testing.T) {
	m := inventedMarket()
	for seed := range uint64(24) {
		p := m.instance(seed, 6, 20, seed%3 == 0)
		compareWithHiGHS(t, fmt.Sprint("seed ", seed), judge(p, mustSolve(t, p).Replicas), askHiGHS(t, p, time.Minute))
	}
}
