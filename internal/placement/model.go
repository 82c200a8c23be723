package placement

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// model is the linear relaxation of placing one group of deployments in the room that the others leave.
type model struct {
	program
	// columns holds what the first variables stand for. An option where replicas run has two: staying is cheaper.
	columns []booking
	members []member
	// floors holds, for each level before cost, the row that sums it.
	floors [cost]int
}

// member is a deployment's variables: columns[from:to], its unplaced replicas, and whether it lacks spread.
type member struct {
	*deployment
	from, to           int
	unplaced, unspread int
}

// newModel needs the group lifted off the ledger. Besides the pools that a deployment runs in or held, it gets the
// cheapest that have room: at most pools on spot, and as many off it.
func newModel(l *ledger, group []*deployment, held []booking, pools int) *model {
	m, wasHeld := &model{}, map[*option]bool{}
	for _, b := range held {
		wasHeld[b.option] = true
	}
	for _, d := range group {
		from, bySpot := len(m.columns), map[bool]int{}
		for i := range d.options {
			o := &d.options[i]
			room := l.room(d, o, 0)
			if room == 0 {
				continue
			}
			spot := o.pool.Tier == Spot
			if bySpot[spot]++; bySpot[spot] > pools && o.running == 0 && !wasHeld[o] {
				continue
			}
			staying := min(room, o.running)
			for _, most := range []int{staying, room - staying} {
				if most > 0 {
					m.columns = append(m.columns, booking{d, o, most})
				}
			}
		}
		m.members = append(m.members, member{deployment: d, from: from, to: len(m.columns)})
	}
	m.variables = make([]variable, 0, len(m.columns)+8*len(group)+len(l.pools))
	m.states = make([]state, 0, cap(m.variables))
	for i, c := range m.columns {
		price := c.option.cost
		if c.option.running > 0 && (i == 0 || m.columns[i-1].option != c.option) {
			price -= c.option.bonus
		}
		m.addVariable(float64(c.replicas), score{cost: price + c.option.cost*tieBreak(i)})
	}
	var sums [cost][]term
	for i := range m.members {
		m.addMember(&m.members[i], &sums)
	}
	for level, terms := range sums {
		m.floors[level] = m.addRow(terms, 0, unlimited)
	}
	m.addAllowances(l)
	return m
}

// tieBreak is a tiny share that differs for each column. The simplex method stalls among equal costs, and
// list prices are often equal.
func tieBreak(column int) float64 {
	_, fraction := math.Modf(float64(column) * math.Phi)
	return 1e-6 * fraction
}

func (m *model) addMember(d *member, sums *[cost][]term) {
	penalty := func(level, most int) int {
		var unit score
		unit[level] = 1
		index := m.addVariable(float64(most), unit)
		sums[level] = append(sums[level], term{index, 1})
		return index
	}
	d.unplaced = penalty(d.level, d.Replicas)
	if d.prefersSpread {
		d.unspread = penalty(unspread, 1)
	}
	all := m.termsOf(d, func(*option) float64 { return 1 })
	m.addRow(append(all, term{d.unplaced, 1}), float64(d.Replicas), float64(d.Replicas))
	if d.maxOnSpot < d.Replicas {
		m.addLimit(m.termsOf(d, func(o *option) float64 { return oneIf(o.pool.Tier == Spot) }), float64(d.maxOnSpot))
	}
	if budget := d.MaxPricePerHour; budget > 0 {
		replicas := float64(d.Replicas)
		m.addLimit(m.termsOf(d, func(o *option) float64 { return o.price / budget * replicas }), replicas)
	}
}

func (m *model) termsOf(d *member, coefficient func(*option) float64) (terms []term) {
	for i := d.from; i < d.to; i++ {
		if value := coefficient(m.columns[i].option); value != 0 {
			terms = append(terms, term{i, value})
		}
	}
	return terms
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// addLimit bounds a sum from above. The lower bound is one that no such sum can reach.
func (m *model) addLimit(terms []term, most float64) { m.addRow(terms, -unlimited, most) }

func (m *model) addAllowances(l *ledger) {
	var allowances []*allowance
	users := map[*allowance][]term{}
	use := func(a *allowance, column, gpus int) {
		if a.most == unlimited {
			return
		}
		if users[a] == nil {
			allowances = append(allowances, a)
		}
		users[a] = append(users[a], term{column, float64(gpus)})
	}
	for i, c := range m.columns {
		use(&c.option.pool.capacity, i, c.option.footprint)
		use(&c.option.pool.region.quota, i, c.option.gpus)
		use(&l.quota, i, c.option.gpus)
	}
	for _, a := range allowances {
		m.addAllowance(users[a], a.free())
	}
}

// addAllowance counts GPUs, and also whole replicas of each size that leaves a remainder: 12 GPUs hold one
// replica of 8, where the relaxation alone would see one and a half.
func (m *model) addAllowance(users []term, free int) {
	sizes := append(make([]int, 0, 8), 1)
	wanted := 0
	for _, t := range users {
		size := int(t.value)
		wanted += size * m.columns[t.at].replicas
		if free%size != 0 && !slices.Contains(sizes, size) {
			sizes = append(sizes, size)
		}
	}
	if wanted <= free {
		return
	}
	for _, size := range sizes {
		terms := make([]term, 0, len(users)+1)
		for _, t := range users {
			if whole := int(t.value) / size; whole > 0 {
				terms = append(terms, term{t.at, float64(whole)})
			}
		}
		m.addLimit(terms, float64(free/size))
	}
}

// relax solves the relaxation. There is a spread row for every set of failure domains, so each is added only
// once an answer breaks it.
func (m *model) relax(cutoff *score, deadline int) bool {
	for m.solve(cutoff, deadline) {
		rows := len(m.rows)
		for i := range m.members {
			if d := &m.members[i]; d.prefersSpread || d.Spread > 1 {
				m.enforceSpread(d)
			}
		}
		m.work += len(m.columns) / 2
		if len(m.rows) == rows {
			return true
		}
	}
	return false
}

func (m *model) enforceSpread(d *member) {
	inDomain := map[int]float64{}
	for i := d.from; i < d.to; i++ {
		if m.values[i] > slack {
			inDomain[m.columns[i].option.pool.domain] += m.values[i]
		}
	}
	domains := slices.SortedFunc(maps.Keys(inDomain), func(a, b int) int { return cmp.Or(cmp.Compare(inDomain[b], inDomain[a]), a-b) })
	within := func(domains []int) []term {
		return m.termsOf(d, func(o *option) float64 { return oneIf(slices.Contains(domains, o.pool.domain)) })
	}
	if d.prefersSpread {
		// Some replica must be placed outside the fullest domain.
		fullest, sum := domains[:min(len(domains), 1)], m.values[d.unplaced]-m.values[d.unspread]
		for _, domain := range fullest {
			sum += inDomain[domain]
		}
		if most := float64(d.Replicas - 1); sum > most+100*slack {
			m.addLimit(append(within(fullest), term{d.unplaced, 1}, term{d.unspread, -1}), most)
		}
		return
	}
	crowded, surplus := 0, 0.0
	for ; crowded < len(domains) && inDomain[domains[crowded]] > 1; crowded++ {
		surplus += inDomain[domains[crowded]] - 1
	}
	if surplus > float64(d.maxSurplus)+100*slack {
		m.addLimit(within(domains[:crowded]), float64(d.maxSurplus+crowded))
	}
}
