package geodns

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

var quoting = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// maps prints lists with %v, since gdnsd's lists are [a b] too, and no name in them needs quotes.
func (z *Zone) maps() string {
	var text strings.Builder
	for _, name := range z.Names {
		fmt.Fprintf(&text, "%s => {\n  datacenters => %v\n  nets => {\n", name.resource(), name.Default)
		world := &place{}
		for _, clients := range z.Clients {
			order := fmt.Sprint(name.Nearest[clients.Region])
			for _, network := range clients.Networks {
				fmt.Fprintf(&text, "    %s => %s\n", network, order)
			}
			for _, path := range clients.Places {
				world.at(path).order = order
			}
		}
		text.WriteString("  }\n")
		if z.GeoIP != "" {
			fmt.Fprintf(&text, "  geoip2_db => \"%s\"\n", quoting.Replace(z.GeoIP))
			world.write(&text, "map", "  ")
		}
		text.WriteString("}\n")
	}
	return text.String()
}

// place is the world, a continent, a country or a state.
type place struct {
	// order is empty where that of the place around it holds.
	order string
	parts map[string]*place
}

func (p *place) at(path string) *place {
	for code := range strings.SplitSeq(path, "/") {
		if p.parts == nil {
			p.parts = map[string]*place{}
		}
		if p.parts[code] == nil {
			p.parts[code] = &place{}
		}
		p = p.parts[code]
	}
	return p
}

func (p *place) write(text *strings.Builder, code, indent string) {
	if p.parts == nil && p.order != "" {
		fmt.Fprintf(text, "%s%s => %s\n", indent, code, p.order)
		return
	}
	fmt.Fprintf(text, "%s%s => {\n", indent, code)
	if p.order != "" {
		fmt.Fprintf(text, "%s  default => %s\n", indent, p.order)
	}
	for _, code := range slices.Sorted(maps.Keys(p.parts)) {
		p.parts[code].write(text, code, indent+"  ")
	}
	fmt.Fprintf(text, "%s}\n", indent)
}
