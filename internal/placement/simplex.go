package placement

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
	states    []state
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
	touched, candidates     []int
	steepness               []float64
}

type variable struct {
	cost   score
	column []term
}

// state is what changes about a variable, besides its value.
type state struct {
	low, high float64
	basic     bool
	reduced   score
	// weight is the squared length of a basic variable's row of the inverse.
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
	p.variables = append(p.variables, variable{cost, make([]term, 0, 4)})
	p.states = append(p.states, state{reduced: cost, weight: 1})
	p.values, p.pivotRow = append(p.values, 0), append(p.pivotRow, 0)
	p.bound(len(p.variables)-1, 0, high)
	return len(p.variables) - 1
}

// addRow keeps a sum within bounds, and returns the row's index.
func (p *program) addRow(terms []term, low, high float64) int {
	row, slackVariable := len(p.rows), p.addVariable(0, score{})
	p.states[slackVariable].basic = true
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
	v := &p.states[index]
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
		if value != 0 && !p.states[index].basic {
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
		v, value := &p.states[index], p.values[index]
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

// checkpoint is an answer to go back to, which is far cheaper than pivoting back.
type checkpoint struct {
	states []state
	values []float64
}

func (p *program) save(into *checkpoint) {
	into.states, into.values = append(into.states[:0], p.states...), append(into.values[:0], p.values...)
	p.work += len(p.values) / 2
}

// restore keeps the rows that were added since, with their slacks basic.
func (p *program) restore(from *checkpoint) {
	copy(p.states, from.states)
	copy(p.values, from.values)
	for i := len(from.states); i < len(p.states); i++ {
		p.states[i].basic, p.states[i].reduced = true, score{}
	}
	p.basis.heads = p.basis.heads[:0]
	for i := range p.states {
		if p.states[i].basic {
			p.basis.heads = append(p.basis.heads, i)
		}
	}
	p.staleBasis = true
	p.work += len(p.values)
}
