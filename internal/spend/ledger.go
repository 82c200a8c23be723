package spend

import (
	"crypto/sha256"
	"encoding/json"
	"maps"
	"time"
)

// page is all that is known of one hour.
type page struct {
	// Sheets is by writer.
	Sheets map[string]packed `json:"sheets,omitempty"`
	// Folded is a sum of sheets that have been dropped to save room. It is a floor under the sum of Sheets and is
	// never added to it, because a dropped sheet may come back from another replica.
	Folded packed `json:"folded,omitempty"`

	// These are worked out when first asked for after a change.
	sum  packed
	hash []byte
}

func (p *page) merge(other *page) (changed bool) {
	if other == nil {
		return false
	}
	for writer, theirs := range other.Sheets {
		if raised := p.Sheets[writer].atLeast(theirs); raised != p.Sheets[writer] {
			p.Sheets[writer], changed = raised, true
		}
	}
	if raised := p.Folded.atLeast(other.Folded); raised != p.Folded {
		p.Folded, changed = raised, true
	}
	if changed {
		p.sum, p.hash = "", nil
	}
	return changed
}

func (p *page) total() packed {
	if p.sum == "" {
		for _, s := range p.Sheets {
			p.sum = p.sum.plus(s)
		}
		p.sum = p.sum.atLeast(p.Folded)
	}
	return p.sum
}

func (p *page) fold() (changed bool) {
	if len(p.Sheets) == 0 {
		return false
	}
	p.Folded, p.Sheets, p.hash = p.total(), map[string]packed{}, nil
	return true
}

func (p *page) digest() []byte {
	if p.hash == nil {
		sum := sha256.Sum256(encode(p))
		p.hash = sum[:]
	}
	return p.hash
}

// ledger is spend by hour. Merging ledgers gives the same result in any order and any number of times.
type ledger map[Hour]*page

// merge returns the hours that changed.
func (l ledger) merge(other ledger) (changed []Hour) {
	for hour, theirs := range other {
		ours := l[hour]
		if ours == nil {
			ours = &page{Sheets: map[string]packed{}}
		}
		if ours.merge(theirs) {
			l[hour], changed = ours, append(changed, hour)
		}
	}
	return changed
}

// put is for building a ledger that will only be merged or encoded.
func (l ledger) put(hour Hour, writer string, s packed) {
	if l[hour] == nil {
		l[hour] = &page{Sheets: map[string]packed{}}
	}
	l[hour].Sheets[writer] = s
}

func (l ledger) sheetOf(hour Hour, writer string) packed {
	if l[hour] == nil {
		return ""
	}
	return l[hour].Sheets[writer]
}

func (l ledger) dropBefore(first Hour) {
	maps.DeleteFunc(l, func(hour Hour, _ *page) bool { return hour < first })
}

// sumInto adds the hours from first up to, but not including, end.
func (l ledger) sumInto(sums spending, first, end Hour) spending {
	for hour, p := range l {
		if first <= hour && hour < end {
			sums.add(p.total())
		}
	}
	return sums
}

// day is the first hour of the UTC day that holds h.
func (h Hour) day() Hour { return h - h%24 }

func (h Hour) date() string { return h.Start().Format(time.DateOnly) }

// encode gives the same bytes for the same content, since JSON's keys are sorted.
func encode(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err) // Only maps, strings and integers are encoded.
	}
	return encoded
}
