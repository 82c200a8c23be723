package geodns

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var validDomain = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)+[a-z]([a-z0-9-]{0,61}[a-z0-9])?$`)

// maxDomain leaves room for the longest label that the zone puts in front.
const maxDomain = 253 - len("hostmaster.")

func parseDomain(text string) (string, bool) {
	domain := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), ".")
	return domain, len(domain) <= maxDomain && validDomain.MatchString(domain)
}

// named returns a zone with the options checked and filled in.
func named(o Options) (*Zone, error) {
	domain, valid := parseDomain(o.Domain)
	if !valid {
		return nil, fmt.Errorf("%q is not a domain name such as llm.example.com", o.Domain)
	}
	zone := &Zone{Domain: domain, GeoIP: o.GeoIP}
	for _, text := range o.Nameservers {
		switch server, valid := parseDomain(text); {
		case !valid:
			return nil, fmt.Errorf("--nameserver: %q is not a host name such as ns1.example.com", text)
		case strings.HasSuffix("."+server, "."+domain):
			return nil, fmt.Errorf("--nameserver: %s lies within %s, which holds only gateways; use a name outside it", server, domain)
		case !slices.Contains(zone.Nameservers, server):
			zone.Nameservers = append(zone.Nameservers, server)
		}
	}
	if strings.ContainsFunc(o.GeoIP, unicode.IsControl) {
		return nil, errors.New("--geoip: the file's name has a control character")
	}
	return zone, nil
}
