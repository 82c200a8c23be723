package config

import (
	"errors"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// Steering is what `tradewind dns` knows of a region.
type Steering struct {
	// Addresses is empty for a region that has clients and no gateway.
	Addresses []netip.Addr
	// Port is zero for that of gateway.listen.
	Port     int
	Networks []netip.Prefix
	// Places are paths in a GeoIP database, such as NA/US/CA.
	Places []string
}

var steeringKind = object("dns",
	optional("addresses", "The IP addresses at which clients reach this region's gateway.",
		listOf(publicAddressKind), func(s *Steering) *[]netip.Addr { return &s.Addresses }),
	optional("port", "The port on which the DNS server checks those addresses, if it is not that of gateway.listen.",
		integer(1, 65534), func(s *Steering) *int { return &s.Port }),
	optional("networks", "The client networks to which this region is nearest.",
		listOf(clientNetworkKind), func(s *Steering) *[]netip.Prefix { return &s.Networks }),
	optional("places", "The places in a GeoIP database to which this region is nearest, such as EU, EU/DE or NA/US/CA.",
		listOf(placeKind), func(s *Steering) *[]string { return &s.Places }),
)

var publicAddressKind = scalar("an IP address with no port, such as 203.0.113.10", ofType("string"), func(text string) (netip.Addr, error) {
	address, err := netip.ParseAddr(text)
	if address = address.Unmap(); err != nil || address.Zone() != "" {
		return address, errExpected
	} else if address.IsUnspecified() || address.IsMulticast() {
		return address, errors.New("no client can connect to this address; write the one that clients use")
	}
	return address, nil
})

// embeddedIPv4 are the IPv6 networks that stand for IPv4 addresses. gdnsd looks those up as IPv4, and refuses to map them.
var embeddedIPv4 = []netip.Prefix{
	netip.MustParsePrefix("::ffff:0:0/96"), netip.MustParsePrefix("::ffff:0:0:0/96"), netip.MustParsePrefix("64:ff9b::/96"),
	netip.MustParsePrefix("2001::/32"), netip.MustParsePrefix("2002::/16"),
}

var clientNetworkKind = networkKind.then(func(v *value, network *netip.Prefix) {
	if slices.ContainsFunc(embeddedIPv4, func(p netip.Prefix) bool { return p.Contains(network.Addr()) && network.Bits() >= p.Bits() }) {
		v.failf("this network stands for IPv4 addresses; write it as IPv4, as in 192.0.2.0/24")
	}
})

var validPlace = regexp.MustCompile(`^(AF|AN|AS|EU|NA|OC|SA)(/[A-Z]{2}(/[A-Z0-9]{1,3})?)?$`)

var placeKind = scalar("a continent (AF, AN, AS, EU, NA, OC or SA), then perhaps ISO codes for a country and a state, as in NA/US/CA",
	ofType("string"), func(text string) (string, error) {
		if text = strings.ToUpper(text); !validPlace.MatchString(text) {
			return "", errExpected
		}
		return text, nil
	})

// checkSteering gives each address, network and place one region. An address in two could lead out of a scope.
func checkSteering(v *value, _ *map[string]Region) {
	owners := map[string]string{}
	for _, region := range v.each() {
		steering, written := v.config.Regions[region.label].DNS, region.field("gateway").field("dns")
		claim := func(field string, i int, what string) {
			item := written.field(field).children[i]
			if owner, taken := owners[field+what]; taken && !item.broken {
				item.failf("%s is already listed for %s; remove one of the two", what, owner)
			}
			owners[field+what] = region.label
		}
		if written == nil {
			continue
		}
		for i, address := range steering.Addresses {
			claim("addresses", i, address.String())
		}
		for i, network := range steering.Networks {
			claim("networks", i, network.String())
		}
		for i, place := range steering.Places {
			claim("places", i, place)
		}
	}
}
