package placement

import (
	"math"
	"slices"
)

// pivot sends a row's basic variable to a bound. It fails when no other can make up for that.
func (p *program) pivot(row int, bound float64) bool {
	leaving := p.basis.heads[row]
	excess := p.values[leaving] - bound
	weight := p.computePivotRow(row, math.Copysign(1, excess))
	entering := p.chooseEntering(excess)
	if entering < 0 {
		return false
	}
	dualStep := p.states[entering].reduced.over(p.pivotRow[entering])
	for level, step := range dualStep {
		if step != 0 {
			for _, index := range p.touched {
				p.states[index].reduced[level] -= step * p.pivotRow[index]
			}
		}
	}
	p.states[entering].reduced, p.states[leaving].reduced = score{}, dualStep.over(-1)
	p.objective.add(excess, &dualStep)

	column := p.basis.transformed(p.variables[entering].column, 0)
	pivot := column[row]
	for i, value := range column {
		if value != 0 {
			index, ratio := p.basis.heads[i], value/pivot
			p.values[index] -= ratio * excess
			p.states[index].weight = max(p.states[index].weight+ratio*(ratio*weight-2*p.steepness[i]), 1e-4)
		}
	}
	p.values[entering] += excess / pivot
	p.values[leaving] = bound
	p.states[entering].basic, p.states[entering].weight, p.states[leaving].basic = true, weight/(pivot*pivot), false
	p.basis.replace(row, entering, column)
	return true
}

// computePivotRow finds how fast each variable outside the basis lowers the row's basic one. Those that do are
// listed in touched, and in candidates if their bounds let them move it in the given direction. It returns the
// row's weight, and leaves in steepness what the other rows' weights are updated from.
func (p *program) computePivotRow(row int, direction float64) (weight float64) {
	rates := p.pivotRow
	clear(rates)
	p.steepness = append(p.steepness[:0], p.basis.inverseRow(row)...)
	for i, multiplier := range p.steepness {
		if math.Abs(multiplier) > negligible {
			for _, t := range p.rows[i] {
				rates[t.at] += multiplier * t.value
			}
			weight += multiplier * multiplier
			p.work += len(p.rows[i]) / 2
		}
	}
	p.basis.solveColumn(p.steepness, 0)
	p.touched, p.candidates = p.touched[:0], p.candidates[:0]
	for index, rate := range rates {
		if math.Abs(rate) < negligible || p.states[index].basic {
			continue
		}
		p.touched = append(p.touched, index)
		if v := &p.states[index]; rate*direction > leastPivot && p.values[index] < v.high || rate*direction < -leastPivot && p.values[index] > v.low {
			p.candidates = append(p.candidates, index)
		}
	}
	p.work += len(rates)/4 + 2*len(p.touched) + 2*len(p.rows) + len(p.basis.terms)
	return weight
}

// chooseEntering is the ratio test. A candidate that can't take up the whole excess is sent to its other bound,
// which saves a pivot, and the next cheapest is tried.
func (p *program) chooseEntering(excess float64) int {
	direction, left := math.Copysign(1, excess), math.Abs(excess)
	var flipped []int
	for len(p.candidates) > 0 {
		place := p.cheapestCandidate(direction)
		index := p.candidates[place]
		if left -= math.Abs(p.pivotRow[index]) * (p.states[index].high - p.states[index].low); left > slack && len(flipped) < mostFlips {
			flipped, p.candidates = append(flipped, index), slices.Delete(p.candidates, place, place+1)
			continue
		}
		for _, other := range flipped {
			p.values[other], p.staleValues = p.states[other].high+p.states[other].low-p.values[other], true
		}
		return index
	}
	return -1
}

// mostFlips bounds one ratio test, each step of which reads all the candidates.
const mostFlips = 16

// cheapestCandidate breaks ties by the largest rate, which is the most stable to pivot on.
func (p *program) cheapestCandidate(direction float64) (cheapest int) {
	least, steepest := score{math.Inf(1)}, 0.0
	for place, index := range p.candidates {
		reduced, rate := &p.states[index].reduced, direction*p.pivotRow[index]
		if order := compareRatio(reduced, rate, &least); order < 0 || order == 0 && math.Abs(rate) > steepest {
			cheapest, steepest, least = place, math.Abs(rate), reduced.over(rate)
		}
	}
	p.work += len(p.candidates)
	return cheapest
}

// compareRatio compares reduced/rate with a score, and divides nothing, since this is the hottest loop.
func compareRatio(reduced *score, rate float64, other *score) int {
	for level := range levels {
		if difference := reduced[level] - other[level]*rate; math.Abs(difference) > noise {
			if (difference > 0) == (rate > 0) {
				return 1
			}
			return -1
		}
	}
	return 0
}
