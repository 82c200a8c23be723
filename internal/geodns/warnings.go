package geodns

import (
	"fmt"
	"slices"

	"tradewind/internal/config"
	"tradewind/internal/routing"
)

// Warnings tell where the zone does less than its config suggests.
func (z *Zone) Warnings(cfg *config.Config) (warnings []string) {
	if len(z.Clients) == 0 && len(z.Gateways) > 1 {
		warnings = append(warnings, "all clients get the same order, since no region lists networks and there is no --geoip.")
	}
	for _, region := range cfg.Regions {
		if len(region.DNS.Places) > 0 && z.GeoIP == "" {
			warnings = append(warnings, "the config's places are not used without --geoip.")
			break
		}
	}
	bound := map[routing.Scope]bool{}
	for _, tenant := range cfg.Tenants {
		bound[tenant.Scope] = bound[tenant.Scope] || !tenant.AnyGateway
	}
	for _, scope := range routing.Scopes {
		if bound[scope] && !slices.ContainsFunc(z.Names, func(name Name) bool { return name.Scope == scope }) {
			warnings = append(warnings, fmt.Sprintf("tenants are bound to %s, which gets no name, since no gateway address lies in it.", scope))
		}
	}
	return warnings
}
