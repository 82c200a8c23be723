package spend

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
)

// packed is a sheet that no longer changes, at about a tenth of a map's size. It can be shared, and read without a lock.
//
// Its rows are in the order of Line.compare. Each has three names and then the totals as varints. A name is its length
// plus one and its bytes, or a zero to repeat the row before.
type packed string

// compare puts the tenant last, so that the other names mostly repeat.
func (l Line) compare(other Line) int {
	return cmp.Or(strings.Compare(l.Model, other.Model), strings.Compare(l.Backend, other.Backend), strings.Compare(l.Tenant, other.Tenant))
}

func (s sheet) pack() packed {
	var out packer
	for _, line := range slices.SortedFunc(maps.Keys(s), Line.compare) {
		out.add(line, s[line])
	}
	return packed(out.bytes)
}

type packer struct {
	bytes []byte
	last  Line
}

func (p *packer) add(line Line, totals Totals) {
	if totals == (Totals{}) {
		return
	}
	p.addName(line.Model, p.last.Model)
	p.addName(line.Backend, p.last.Backend)
	p.addName(line.Tenant, p.last.Tenant)
	for _, total := range totals {
		p.bytes = binary.AppendUvarint(p.bytes, uint64(total))
	}
	p.last = line
}

func (p *packer) addName(name, before string) {
	if name == before {
		p.bytes = append(p.bytes, 0)
	} else {
		p.bytes = append(binary.AppendUvarint(p.bytes, uint64(len(name))+1), name...)
	}
}

// cursor reads the rows of rest.
type cursor struct {
	rest    packed
	line    Line
	totals  Totals
	damaged bool
}

func (c *cursor) next() bool {
	if c.rest == "" {
		return false
	}
	c.readName(&c.line.Model)
	c.readName(&c.line.Backend)
	c.readName(&c.line.Tenant)
	for i := range c.totals {
		c.totals[i] = c.number()
	}
	return !c.damaged
}

func (c *cursor) number() int64 {
	number, size := binary.Uvarint([]byte(c.rest[:min(len(c.rest), binary.MaxVarintLen64)]))
	if size <= 0 || number > math.MaxInt64 {
		c.damaged = true
		return 0
	}
	c.rest = c.rest[size:]
	return int64(number)
}

func (c *cursor) readName(into *string) {
	if length := c.number() - 1; length > int64(len(c.rest)) {
		c.damaged = true
	} else if length >= 0 {
		*into, c.rest = string(c.rest[:length]), c.rest[length:]
	}
}

func (p packed) rows(yield func(Line, *Totals) bool) {
	for c := (cursor{rest: p}); c.next(); {
		if !yield(c.line, &c.totals) {
			return
		}
	}
}

func (p packed) plus(other packed) packed { return p.combine(other, Totals.plus) }

// atLeast merges another copy of the same sheet.
func (p packed) atLeast(other packed) packed {
	if p == other {
		return p
	}
	return p.combine(other, Totals.atLeast)
}

func (p packed) covers(other packed) bool { return p.atLeast(other) == p }

// combine has the lines of both, and applies both to the totals of a line that they share.
func (p packed) combine(other packed, both func(Totals, Totals) Totals) packed {
	if p == "" || other == "" {
		return cmp.Or(p, other)
	}
	out, a, b := packer{bytes: make([]byte, 0, max(len(p), len(other)))}, cursor{rest: p}, cursor{rest: other}
	for hasA, hasB := a.next(), b.next(); hasA || hasB; {
		switch order := a.line.compare(b.line); {
		case !hasB || hasA && order < 0:
			out.add(a.line, a.totals)
			hasA = a.next()
		case !hasA || order > 0:
			out.add(b.line, b.totals)
			hasB = b.next()
		default:
			out.add(a.line, both(a.totals, b.totals))
			hasA, hasB = a.next(), b.next()
		}
	}
	return packed(out.bytes)
}

// MarshalText gives base64.
func (p packed) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, []byte(p)), nil
}

// UnmarshalText refuses what no writer makes, since nothing that reads the rows later checks them.
func (p *packed) UnmarshalText(text []byte) error {
	bytes, err := base64.StdEncoding.AppendDecode(nil, text)
	*p = packed(bytes)
	c := cursor{rest: *p}
	for before, first := c.line, true; c.next(); before, first = c.line, false {
		c.damaged = !first && before.compare(c.line) >= 0
	}
	if err != nil || c.damaged {
		return errors.New("a sheet of spend can't be read")
	}
	return nil
}
