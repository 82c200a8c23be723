package sim

import "time"

// agenda is the simulation's clock and a binary heap of what is due. container/heap would allocate for each entry.
type agenda struct {
	now     time.Duration
	entries []entry
	added   uint64
}

type entry struct {
	at    time.Duration
	order uint64
	act   func()
}

func (e *entry) before(other *entry) bool {
	return e.at < other.at || e.at == other.at && e.order < other.order
}

func (a *agenda) after(wait time.Duration, act func()) {
	a.added++
	a.entries = append(a.entries, entry{a.now + wait, a.added, act})
	for i := len(a.entries) - 1; i > 0 && a.entries[i].before(&a.entries[(i-1)/2]); i = (i - 1) / 2 {
		a.swap(i, (i-1)/2)
	}
}

func (a *agenda) every(interval time.Duration, act func()) {
	var repeat func()
	repeat = func() {
		act()
		a.after(interval, repeat)
	}
	a.after(interval, repeat)
}

// step does the next thing that is due. There must be one.
func (a *agenda) step() {
	next, last := a.entries[0], len(a.entries)-1
	a.entries[0], a.entries[last] = a.entries[last], entry{}
	a.entries = a.entries[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && a.entries[child+1].before(&a.entries[child]) {
			child++
		}
		if !a.entries[child].before(&a.entries[i]) {
			break
		}
		a.swap(i, child)
	}
	a.now = next.at
	next.act()
}

func (a *agenda) swap(i, j int) { a.entries[i], a.entries[j] = a.entries[j], a.entries[i] }

func seconds(value float64) time.Duration { return time.Duration(value * float64(time.Second)) }
