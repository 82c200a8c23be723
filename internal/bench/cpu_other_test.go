//go:build bench && !linux

package bench

import (
	"testing"
	"time"
)

const needsLinux = "the benchmark needs Linux, to pin processes and read their CPU time"

func cpuTime(t *testing.T, _ int) time.Duration {
	t.Fatal(needsLinux)
	return 0
}

func pin(t *testing.T, _ ...int) { t.Fatal(needsLinux) }

func watchMemory(*testing.T, ...int) func() int { return func() int { return 0 } }
