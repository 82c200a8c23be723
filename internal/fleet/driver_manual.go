package fleet

import (
	"context"
	"slices"
)

// manualDriver starts and stops nothing. Its instances are the addresses that the operator gave.
type manualDriver struct {
	// registered returns a pool's addresses, by deployment.
	registered func(site) map[string][]string
}

func (manualDriver) apply(context.Context, *shard) error { return nil }

func (m manualDriver) observe(_ context.Context, v *visit) (map[string]*sighting, error) {
	seen, listed := map[string]*sighting{}, map[[2]string]bool{}
	add := func(deployment, address string, withdrawn bool) {
		if seen[deployment] == nil {
			seen[deployment] = &sighting{}
		}
		if key := [2]string{deployment, address}; !listed[key] {
			listed[key] = true
			seen[deployment].instances = append(seen[deployment].instances, &instance{id: address, address: address, withdrawn: withdrawn})
		}
	}
	for _, given := range []map[string][]string{v.site.Driver.Endpoints, m.registered(v.site)} {
		for deployment, addresses := range given {
			for _, address := range slices.Sorted(slices.Values(addresses)) {
				add(deployment, address, false)
			}
		}
	}
	for _, s := range v.shards {
		for r := range s.each(Ready, Failing, Lost, Draining) {
			add(s.Deployment, r.Address, true)
		}
	}
	return seen, nil
}
