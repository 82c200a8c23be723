package placement

import "math"

// term is a coefficient in a row or column, with the index of the variable or row that it meets.
type term struct {
	at    int
	value float64
}

// program is a linear program whose costs are scores, solved by the dual simplex method. That method resumes
// from its last answer when a bound changes or a row is added, which is all that a search asks of it.
//
// A row's terms and its slack variable sum to zero, so every limit is a bound on some variable.
type program struct {
	variables []variable
	values    []float64
	rows      [][]term
	slacks    []int
	basis     basis
	// objective is the cost of values. While solve runs, it only rises.
	objective score
	// work counts the terms visited. It bounds a search in place of a clock, so that plans can be repeated.
	work int

	// staleBasis and staleValues say what a change has left to recompute.
	staleBasis, staleValues bool
	pivotRow                []float64
	touched                 []int
}

type variable struct {
	low, high     float64
	basic         bool
	cost, reduced score
	column        []term
	// weight is the Devex estimate of how far the duals move when the variable leaves the basis.
	weight float64
}

const (
	// slack is how far a value may lie outside its bounds, or from a whole number, and still count as there.
	slack      = 1e-6
	leastPivot = 1e-7
	// pivotsPerRefresh balances the cost of a longer eta file against that of rebuilding it.
	pivotsPerRefresh = 32
)

// addVariable must come before any solve.
func (p *program) addVariable(high float64, cost score) int {
	p.variables = append(p.variables, variable{cost: cost, reduced: cost, weight: 1, column: make([]term, 0, 4)})
	p.values, p.pivotRow = append(p.values, 0), append(p.pivotRow, 0)
	p.bound(len(p.variables)-1, 0, high)
	return len(p.variables) - 1
}

// addRow keeps a sum within bounds, and returns the row's index.
func (p *program) addRow(terms []term, low, high float64) int {
	row, slackVariable := len(p.rows), p.addVariable(0, score{})
	p.variables[slackVariable].basic = true
	terms = append(terms, term{slackVariable, 1})
	for _, t := range terms {
		p.variables[t.at].column = append(p.variables[t.at].column, term{row, t.value})
	}
	p.rows, p.slacks, p.staleBasis = append(p.rows, terms), append(p.slacks, slackVariable), true
	p.basis.heads = append(p.basis.heads, slackVariable)
	p.boundRow(row, low, high)
	return row
}

func (p *program) boundRow(row int, low, high float64) { p.bound(p.slacks[row], -high, -low) }

// bound moves a variable outside the basis to whichever new bound is cheaper, which keeps the duals feasible.
func (p *program) bound(index int, low, high float64) {
	v := &p.variables[index]
	v.low, v.high = low, high
	if v.basic {
		return
	}
	value := low
	if sign := v.reduced.compare(&score{}, noise); sign < 0 || sign == 0 && p.values[index] >= high {
		value = high
	}
	p.staleValues = p.staleValues || value != p.values[index]
	p.values[index] = value
}

// solve reports whether it found the optimum. It gives up once that is known to be worse than cutoff, or when
// work passes the deadline.
func (p *program) solve(cutoff *score, deadline int) bool {
	for p.work < deadline {
		if p.staleBasis || p.basis.pivots >= pivotsPerRefresh {
			p.refactor()
		}
		if p.staleValues {
			p.recomputeValues()
		}
		if p.objective.compare(cutoff, slack) > 0 {
			return false
		}
		row, bound := p.mostInfeasible()
		if row < 0 {
			return true
		}
		if !p.pivot(row, bound) {
			return false
		}
	}
	return false
}

func (p *program) recomputeValues() {
	sums := p.basis.scratch()
	p.objective = score{}
	for index, value := range p.values {
		if value != 0 && !p.variables[index].basic {
			p.objective.add(value, &p.variables[index].cost)
			for _, t := range p.variables[index].column {
				sums[t.at] -= t.value * value
			}
		}
	}
	p.basis.solveColumn(sums, 0)
	for row, index := range p.basis.heads {
		p.values[index] = sums[row]
		p.objective.add(sums[row], &p.variables[index].cost)
	}
	p.staleValues = false
	p.work += len(p.values)/4 + len(p.rows)
}

// mostInfeasible finds the basic variable that is furthest outside its bounds, and the bound that it passes.
func (p *program) mostInfeasible() (row int, bound float64) {
	row = -1
	worst := 0.0
	for i, index := range p.basis.heads {
		v, value := &p.variables[index], p.values[index]
		nearest := v.low
		if value > v.high+slack {
			nearest = v.high
		} else if value >= v.low-slack {
			continue
		}
		if excess := (value - nearest) * (value - nearest) / v.weight; excess > worst {
			row, bound, worst = i, nearest, excess
		}
	}
	return row, bound
}

// pivot sends a row's basic variable to a bound. It fails when no other can make up for that.
func (p *program) pivot(row int, bound float64) bool {
	leaving := p.basis.heads[row]
	excess := p.values[leaving] - bound
	p.computePivotRow(row)
	entering := p.cheapestToEnter(math.Copysign(1, excess))
	if entering < 0 {
		return false
	}
	dualStep := p.variables[entering].reduced.over(p.pivotRow[entering])
	for _, index := range p.touched {
		p.variables[index].reduced.add(-p.pivotRow[index], &dualStep)
	}
	p.variables[entering].reduced, p.variables[leaving].reduced = score{}, dualStep.over(-1)
	p.objective.add(excess, &dualStep)

	column := p.basis.transformed(p.variables[entering].column, 0)
	step, weight := excess/column[row], p.variables[leaving].weight/(column[row]*column[row])
	for i, value := range column {
		if value != 0 {
			index := p.basis.heads[i]
			p.values[index] -= step * value
			p.variables[index].weight = min(max(p.variables[index].weight, value*value*weight), 1e6)
		}
	}
	p.values[entering] += step
	p.values[leaving] = bound
	p.variables[entering].basic, p.variables[entering].weight, p.variables[leaving].basic = true, max(weight, 1), false
	p.basis.replace(row, entering, column)
	return true
}

// computePivotRow leaves in pivotRow how fast each variable of touched lowers the row's basic variable.
func (p *program) computePivotRow(row int) {
	for _, index := range p.touched {
		p.pivotRow[index] = 0
	}
	p.touched = p.touched[:0]
	for i, multiplier := range p.basis.inverseRow(row) {
		if math.Abs(multiplier) < negligible {
			continue
		}
		for _, t := range p.rows[i] {
			if p.pivotRow[t.at] == 0 {
				p.touched = append(p.touched, t.at)
			}
			// A sum that cancels must not look untouched.
			if p.pivotRow[t.at] += multiplier * t.value; p.pivotRow[t.at] == 0 {
				p.pivotRow[t.at] = negligible
			}
		}
		p.work += len(p.rows[i])
	}
	kept := p.touched[:0]
	for _, index := range p.touched {
		if math.Abs(p.pivotRow[index]) > 2*negligible && !p.variables[index].basic {
			kept = append(kept, index)
		} else {
			p.pivotRow[index] = 0
		}
	}
	p.touched = kept
	p.work += 2*len(kept) + 2*len(p.rows) + len(p.basis.terms)/2
}

// cheapestToEnter is the ratio test: of the variables that can move the right way, the one that costs least.
func (p *program) cheapestToEnter(direction float64) int {
	entering, steepest := -1, 0.0
	var least score
	for _, index := range p.touched {
		v, rate := &p.variables[index], direction*p.pivotRow[index]
		if canMove := rate > leastPivot && p.values[index] < v.high || rate < -leastPivot && p.values[index] > v.low; !canMove {
			continue
		}
		order := -1
		if entering >= 0 {
			order = compareRatio(&v.reduced, rate, &least)
		}
		if order < 0 || order == 0 && math.Abs(rate) > steepest {
			entering, steepest, least = index, math.Abs(rate), v.reduced.over(rate)
		}
	}
	return entering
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
