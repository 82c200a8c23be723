//go:build bench || chaos || soak

package bench

import (
	"testing"

	"tradewind/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
