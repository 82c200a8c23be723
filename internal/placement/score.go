package placement

import "math"

// The levels of a score. One unit at any level outweighs everything after it.
const (
	unplacedHigh = iota
	unplacedNormal
	unplacedLow
	unspread
	cost
	levels
)

var everyLevel = []int{unplacedHigh, unplacedNormal, unplacedLow, unspread, cost}

// score ranks placements, and less is better. The levels stay apart, where weights would trade one for another
// once the numbers grew large enough.
type score [levels]float64

// noise is the difference that rounding can make at any level.
const noise = 1e-9

func (s *score) compare(other *score, tolerance float64) int {
	for level := range levels {
		if difference := s[level] - other[level]; difference > tolerance {
			return 1
		} else if difference < -tolerance {
			return -1
		}
	}
	return 0
}

func (s *score) add(factor float64, other *score) {
	for level := range levels {
		s[level] += factor * other[level]
	}
}

// over divides by a number, and clears what is only noise so that it can't be magnified later.
func (s *score) over(divisor float64) (quotient score) {
	for level, value := range s {
		if math.Abs(value) > noise {
			quotient[level] = value / divisor
		}
	}
	return quotient
}
