package placement

import (
	"math"
	"slices"
)

// basis holds the inverse of the basic columns in product form: a file of etas, each one pivot's column.
// Placement's columns nearly form a forest, so the file stays about as sparse as the columns themselves.
type basis struct {
	// heads holds each row's basic variable.
	heads []int
	etas  []eta
	terms []term
	// pivots counts the etas since the file was rebuilt.
	pivots int
	dense  []float64
}

// eta is a pivot in a row, with the rest of its column in terms[from:to].
type eta struct {
	row, from, to int
	pivot         float64
}

const negligible = 1e-11

// scratch is a zero for each row. It is valid until the next call of any method that returns one.
func (b *basis) scratch() []float64 {
	b.dense = slices.Grow(b.dense[:0], len(b.heads))[:len(b.heads)]
	clear(b.dense)
	return b.dense
}

// solveColumn multiplies a column by the inverse, in place. The etas before first are known not to touch it.
func (b *basis) solveColumn(column []float64, first int) {
	for _, e := range b.etas[first:] {
		if column[e.row] == 0 {
			continue
		}
		value := column[e.row] / e.pivot
		column[e.row] = value
		for _, t := range b.terms[e.from:e.to] {
			column[t.at] -= t.value * value
		}
	}
}

func (b *basis) transformed(column []term, first int) []float64 {
	dense := b.scratch()
	for _, t := range column {
		dense[t.at] = t.value
	}
	b.solveColumn(dense, first)
	return dense
}

func (b *basis) inverseRow(row int) []float64 {
	dense := b.scratch()
	dense[row] = 1
	for _, e := range slices.Backward(b.etas) {
		sum := dense[e.row]
		for _, t := range b.terms[e.from:e.to] {
			sum -= t.value * dense[t.at]
		}
		dense[e.row] = sum / e.pivot
	}
	return dense
}

// replace makes a variable basic in a row, given its transformed column.
func (b *basis) replace(row, variable int, column []float64) {
	from := len(b.terms)
	for i, value := range column {
		if value != 0 && i != row && math.Abs(value) > negligible {
			b.terms = append(b.terms, term{i, value})
		}
	}
	b.etas = append(b.etas, eta{row, from, len(b.terms), column[row]})
	b.heads[row] = variable
	b.pivots++
}

// refactor rebuilds the eta file, which sheds its length and its rounding errors.
func (p *program) refactor() {
	b := &p.basis
	var waiting []int
	for _, index := range b.heads {
		if column := p.variables[index].column; len(column) == 0 || p.slacks[column[0].at] != index {
			waiting = append(waiting, index)
		}
	}
	slices.Sort(waiting)
	for row, index := range p.slacks {
		if b.heads[row] = index; !p.states[index].basic {
			b.heads[row] = vacant
		}
	}
	b.etas, b.terms = b.etas[:0], b.terms[:0]
	waiting = p.pivotSingletons(waiting)
	first := len(b.etas)
	for _, index := range waiting {
		p.pivotOnLargest(index, b.transformed(p.variables[index].column, first))
	}
	for row, index := range b.heads {
		if index == vacant {
			b.heads[row], p.states[p.slacks[row]].basic = p.slacks[row], true
		}
	}
	b.pivots, p.staleBasis, p.staleValues = 0, false, true
	p.work += len(p.rows)*(2+len(waiting)/2) + len(b.terms)
}

const vacant = -1

// pivotSingletons places each variable that is the last one left in a vacant row, and returns the others.
// No later column meets that row, so its eta is its own column.
func (p *program) pivotSingletons(waiting []int) []int {
	b := &p.basis
	// Once a row's count is down to one, its sum is that variable's place in waiting.
	counts, sums := make([]int, len(b.heads)), make([]int, len(b.heads))
	for place, index := range waiting {
		for _, t := range p.variables[index].column {
			counts[t.at]++
			sums[t.at] += place
		}
	}
	var ready []int
	for row, count := range counts {
		if count == 1 && b.heads[row] == vacant {
			ready = append(ready, row)
		}
	}
	for i := 0; i < len(ready); i++ {
		row := ready[i]
		if counts[row] != 1 {
			continue
		}
		place := sums[row]
		e := eta{row: row, from: len(b.terms)}
		for _, t := range p.variables[waiting[place]].column {
			counts[t.at]--
			sums[t.at] -= place
			if t.at == row {
				e.pivot = t.value
			} else if b.terms = append(b.terms, t); counts[t.at] == 1 && b.heads[t.at] == vacant {
				ready = append(ready, t.at)
			}
		}
		e.to = len(b.terms)
		b.etas, b.heads[row], waiting[place] = append(b.etas, e), waiting[place], vacant
	}
	return slices.DeleteFunc(waiting, func(index int) bool { return index == vacant })
}

// pivotOnLargest drops a variable from the basis if rounding has made it depend on the others.
func (p *program) pivotOnLargest(index int, column []float64) {
	row, largest := vacant, leastPivot
	for i, value := range column {
		if value != 0 && p.basis.heads[i] == vacant && math.Abs(value) > largest {
			row, largest = i, math.Abs(value)
		}
	}
	if row == vacant {
		v := &p.states[index]
		v.basic, p.values[index] = false, max(v.low, 0)
		return
	}
	p.basis.replace(row, index, column)
}
