package canary

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"tradewind/internal/routing"
)

// MaxSteps is the most steps that a plan may have.
const MaxSteps = 16

// round names one step of one canary. It is never zero. Each is counted afresh, because its share shapes its results.
type round uint64

func roundOf(trial *routing.Trial) round { return 1 + round(trial.ID)*MaxSteps + round(trial.Step) }

// Mark says where a request is counted. It fits a float64 exactly, and the zero Mark is counted nowhere.
type Mark uint64

// Assign places the requests that share a key. A key that is in the new arm stays there as the share widens.
func Assign(trial *routing.Trial, key uint64) Mark {
	var seeded [12]byte
	binary.LittleEndian.PutUint64(seeded[:], key)
	binary.LittleEndian.PutUint32(seeded[8:], trial.ID)
	lot, arm := xxhash.Sum64(seeded[:]), OldArm
	if float64(lot>>32) < trial.Share*(1<<32) {
		arm = NewArm
	}
	return (Mark(roundOf(trial))*Mark(numArms)+Mark(arm))*numGroups + Mark(lot%numGroups)
}

// Arm is OldArm for the zero Mark.
func (m Mark) Arm() Arm { return Arm(m / numGroups % Mark(numArms)) }

func (m Mark) round() round { return round(m / numGroups / Mark(numArms)) }

func (m Mark) groupIn(t *tally) *group { return &t[m.Arm()][m%numGroups] }
