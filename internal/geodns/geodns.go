// Package geodns works out which gateways each DNS name leads to, and writes that down for gdnsd.
package geodns

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"tradewind/internal/config"
	"tradewind/internal/routing"
)

// maxGateways is what one of gdnsd's maps can hold.
const maxGateways = 254

// Zone is the names of one fleet.
type Zone struct {
	Domain      string    `json:"domain"`
	Nameservers []string  `json:"nameservers"`
	GeoIP       string    `json:"geoip,omitempty"`
	Gateways    []Gateway `json:"gateways"`
	Clients     []Clients `json:"clients"`
	Names       []Name    `json:"names"`
}

// Gateway is the addresses of one region.
type Gateway struct {
	Region    string       `json:"region"`
	Addresses []netip.Addr `json:"addresses"`
	Port      int          `json:"port"`
}

// Clients are those to whom one region is nearest.
type Clients struct {
	Region   string         `json:"region"`
	Networks []netip.Prefix `json:"networks,omitempty"`
	Places   []string       `json:"places,omitempty"`
}

// Name is one scope's host name. It knows only the gateways within the scope, so no failure can lead out of it.
type Name struct {
	Host  string        `json:"host"`
	Scope routing.Scope `json:"scope"`
	// Default is every gateway's region, in the order for a client that is in no listed network or place.
	Default []string `json:"default"`
	// Nearest is the order for each region of Zone.Clients.
	Nearest map[string][]string `json:"nearest"`
}

// Options are what the config does not say.
type Options struct {
	Domain      string
	Nameservers []string
	// GeoIP is the path of a MaxMind database on the DNS server, or empty.
	GeoIP string
}

// Build fails if the config has no gateway address, or the options would not make a valid zone.
func Build(cfg *config.Config, o Options) (*Zone, error) {
	zone, err := named(o)
	if err != nil {
		return nil, err
	}
	for _, region := range slices.Sorted(maps.Keys(cfg.Regions)) {
		if steering := cfg.Regions[region].DNS; len(steering.Addresses) > 0 {
			zone.Gateways = append(zone.Gateways, Gateway{region, steering.Addresses, cmp.Or(steering.Port, int(cfg.Gateway.Listen.Port()))})
		}
	}
	if len(zone.Gateways) == 0 {
		return nil, errors.New("no region has a gateway address; add one to each region that runs a gateway, as in\n" +
			"  regions: {eu-frankfurt: {scope: EUROPE, gateway: {dns: {addresses: [203.0.113.10]}}}}")
	} else if len(zone.Gateways) > maxGateways {
		return nil, fmt.Errorf("%d regions have a gateway address, and gdnsd takes at most %d", len(zone.Gateways), maxGateways)
	}
	zone.Clients = clientsOf(cfg, zone)
	for _, scope := range routing.Scopes {
		if regions := zone.within(cfg, scope); len(regions) > 0 {
			name := Name{Host: zone.Domain, Scope: scope, Default: nearestTo(cfg, cfg.Gateway.Region, regions), Nearest: map[string][]string{}}
			if scope != routing.Global {
				name.Host = strings.ToLower(string(scope)) + "." + zone.Domain
			}
			for _, clients := range zone.Clients {
				name.Nearest[clients.Region] = nearestTo(cfg, clients.Region, regions)
			}
			zone.Names = append(zone.Names, name)
		}
	}
	return zone, nil
}

func (z *Zone) within(cfg *config.Config, scope routing.Scope) (regions []string) {
	for _, gateway := range z.Gateways {
		if scope.Contains(cfg.Regions[gateway.Region].Scope) {
			regions = append(regions, gateway.Region)
		}
	}
	return regions
}

func nearestTo(cfg *config.Config, from string, regions []string) []string {
	return slices.SortedStableFunc(slices.Values(regions), func(a, b string) int { return cmp.Compare(cfg.RTT(from, a), cfg.RTT(from, b)) })
}

// homes are the places that a scope's gateways serve unless the config gives them to another region.
var homes = map[routing.Scope][]string{"US": {"NA", "SA"}, "CANADA": {"NA/CA"}, "EUROPE": {"EU", "AF"}, "APAC": {"AS", "OC"}}

func clientsOf(cfg *config.Config, zone *Zone) (all []Clients) {
	places, listed := map[string][]string{}, map[string]bool{}
	if zone.GeoIP != "" {
		for name, region := range cfg.Regions {
			places[name] = slices.Clone(region.DNS.Places)
			for _, place := range region.DNS.Places {
				listed[place] = true
			}
		}
		for scope, home := range homes {
			if regions := nearestTo(cfg, cfg.Gateway.Region, zone.within(cfg, scope)); len(regions) > 0 {
				unlisted := slices.DeleteFunc(slices.Clone(home), func(place string) bool { return listed[place] })
				places[regions[0]] = append(places[regions[0]], unlisted...)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Regions)) {
		if networks := cfg.Regions[name].DNS.Networks; len(networks)+len(places[name]) > 0 {
			all = append(all, Clients{name, networks, places[name]})
		}
	}
	return all
}
