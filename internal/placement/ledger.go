package placement

import (
	"cmp"
	"slices"

	"tradewind/internal/routing"
)

// ledger is a placement in the making, with the room that it leaves.
type ledger struct {
	problem       *Problem
	pools         []*pool
	byAccelerator map[string][]*pool
	// deployments is in order of priority, and then has those with the fewest options first.
	deployments []*deployment
	quota       allowance
}

// allowance is a number of GPUs, and how many of them are in use.
type allowance struct{ most, used int }

func (a *allowance) free() int { return max(a.most-a.used, 0) }

type region struct{ quota allowance }

type pool struct {
	*Pool
	index, domain int
	region        *region
	capacity      allowance
	lost          bool
}

type deployment struct {
	*Deployment
	level   int
	options []option
	// maxSurplus bounds the replicas that are not the first in their failure domain.
	maxOnSpot, maxSurplus int
	prefersSpread         bool

	held           []*option
	placed, onSpot int
	price          float64
}

func newLedger(p *Problem) *ledger {
	l := &ledger{problem: p, byAccelerator: map[string][]*pool{}, quota: allowance{most: unlimited}}
	if p.Quota.GPUs != nil {
		l.quota.most = *p.Quota.GPUs
	}
	for i := range p.Pools {
		l.pools = append(l.pools, &pool{Pool: &p.Pools[i], capacity: allowance{most: p.Pools[i].GPUs}, lost: p.Lost[p.Pools[i].Name]})
	}
	slices.SortFunc(l.pools, func(a, b *pool) int { return cmp.Compare(a.Name, b.Name) })
	regions, domains := map[string]*region{}, map[string]int{}
	for i, pool := range l.pools {
		if regions[pool.Region] == nil {
			regions[pool.Region] = &region{allowance{most: unlimited}}
			if quota, limited := p.Quota.Regions[pool.Region]; limited {
				regions[pool.Region].quota.most = quota
			}
		}
		if _, known := domains[pool.Domain]; !known {
			domains[pool.Domain] = len(domains)
		}
		pool.index, pool.region, pool.domain = i, regions[pool.Region], domains[pool.Domain]
		l.byAccelerator[pool.Accelerator] = append(l.byAccelerator[pool.Accelerator], pool)
	}
	for i := range p.Deployments {
		l.deployments = append(l.deployments, l.newDeployment(&p.Deployments[i]))
	}
	slices.SortFunc(l.deployments, func(a, b *deployment) int {
		return cmp.Or(a.level-b.level, len(a.options)-len(b.options), cmp.Compare(a.Name, b.Name))
	})
	return l
}

func (l *ledger) newDeployment(spec *Deployment) *deployment {
	d := &deployment{
		Deployment: spec, level: unplacedHigh + int(routing.High-cmp.Or(spec.Priority, routing.Normal)), options: l.optionsFor(spec, 0),
		maxOnSpot: spec.MaxOnSpot(), maxSurplus: max(spec.Replicas-spec.Spread, 0),
	}
	d.prefersSpread = spec.Spread == 0 && spec.Replicas > 1 &&
		slices.ContainsFunc(d.options, func(o option) bool { return o.pool.domain != d.options[0].pool.domain })
	return d
}

func (d *deployment) missing() int { return d.Replicas - d.placed }

func (d *deployment) holdsDomain(domain int) bool {
	return slices.ContainsFunc(d.held, func(o *option) bool { return o.pool.domain == domain })
}

func (d *deployment) domains() int {
	domains := make([]int, 0, 16)
	for _, o := range d.held {
		domains = append(domains, o.pool.domain)
	}
	slices.Sort(domains)
	return len(slices.Compact(domains))
}

func (d *deployment) lacksSpread() bool {
	return d.prefersSpread && !slices.ContainsFunc(d.held, func(o *option) bool { return o.pool.domain != d.held[0].pool.domain })
}

// room is how many more replicas an option can take, under every limit but those lifted.
func (l *ledger) room(d *deployment, o *option, lifted limitSet) int {
	room := d.missing()
	within := func(limit limitSet, most int) {
		if lifted&limit == 0 {
			room = min(room, most)
		}
	}
	if o.barred&^lifted != 0 || lifted&byCapacity == 0 && o.pool.capacity.free() < o.footprint {
		return 0
	}
	within(byCapacity, o.pool.capacity.free()/o.footprint)
	within(byUnavailable, o.cap-o.placed)
	within(byRegionQuota, o.pool.region.quota.free()/o.gpus)
	within(byQuota, l.quota.free()/o.gpus)
	if o.pool.Tier == Spot {
		within(byOffSpot, d.maxOnSpot-d.onSpot)
	}
	if d.MaxPricePerHour > 0 && o.price > 0 {
		within(byHourlyPrice, int(min((d.MaxPricePerHour+priceSlack/2-d.price)/o.price, unlimited)))
	}
	if d.Spread > 1 && room > 0 {
		surplus := d.placed - d.domains()
		if !d.holdsDomain(o.pool.domain) {
			surplus--
		}
		within(bySpread, d.maxSurplus-surplus)
	}
	return max(room, 0)
}

// add books replicas, whether or not there is room.
func (l *ledger) add(d *deployment, o *option, n int) {
	if n == 0 {
		return
	}
	if o.placed == 0 {
		d.held = append(d.held, o)
	}
	o.placed, d.placed, d.price = o.placed+n, d.placed+n, d.price+float64(n)*o.price
	if o.pool.Tier == Spot {
		d.onSpot += n
	}
	l.use(o, n)
}

func (l *ledger) use(o *option, n int) {
	o.pool.capacity.used += n * o.footprint
	o.pool.region.quota.used += n * o.gpus
	l.quota.used += n * o.gpus
}

// addUpTo books as many of n replicas as there is room for.
func (l *ledger) addUpTo(d *deployment, o *option, n int) { l.add(d, o, min(n, l.room(d, o, 0))) }

// lift takes all of a group's replicas off the books.
func (l *ledger) lift(group []*deployment) {
	for _, d := range group {
		for _, o := range d.held {
			l.use(o, -o.placed)
			o.placed = 0
		}
		d.held, d.placed, d.onSpot, d.price = d.held[:0], 0, 0, 0
	}
}

// fill gives each deployment in turn the cheapest room that is left.
func (l *ledger) fill(group []*deployment) {
	for _, d := range group {
		for i := 0; i < len(d.options) && d.missing() > 0 && d.lacksSpread(); i++ {
			if o := &d.options[i]; !d.holdsDomain(o.pool.domain) {
				l.addUpTo(d, o, 1)
			}
		}
		for i := 0; i < len(d.options) && d.missing() > 0; i++ {
			l.addUpTo(d, &d.options[i], unlimited)
		}
	}
}

func scoreOf(group []*deployment) (s score) {
	for _, d := range group {
		s[d.level] += float64(d.missing())
		if d.lacksSpread() {
			s[unspread]++
		}
		for _, o := range d.held {
			s[cost] += float64(o.placed)*o.cost - float64(min(o.placed, o.running))*o.bonus
		}
	}
	return s
}

// booking is some replicas of one deployment in one pool.
type booking struct {
	deployment *deployment
	option     *option
	replicas   int
}

func bookingsOf(group []*deployment) (bookings []booking) {
	for _, d := range group {
		for _, o := range d.held {
			bookings = append(bookings, booking{d, o, o.placed})
		}
	}
	return bookings
}

// rebook books as much of each booking as there is room for.
func (l *ledger) rebook(bookings []booking) {
	for _, b := range bookings {
		l.addUpTo(b.deployment, b.option, b.replicas)
	}
}
