package fleet

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"tradewind/internal/admin"
	"tradewind/internal/config"
	"tradewind/internal/replicated"
)

const (
	endpointsFormat = 1
	maxEndpoints    = 10_000
)

// Endpoint is a replica that the operator runs in a manual pool.
type Endpoint struct {
	Deployment string `json:"deployment"`
	Pool       string `json:"pool"`
	Address    string `json:"address"`
}

// Endpoints is the answer of the endpoints call.
type Endpoints struct {
	Endpoints []Endpoint `json:"endpoints"`
}

// Removal names a registered endpoint.
type Removal struct {
	Address string `json:"address"`
}

// Forgetting names a shard.
type Forgetting struct {
	Deployment string `json:"deployment"`
	Pool       string `json:"pool"`
}

// Receipt says that an order is saved.
type Receipt struct {
	// Warning says that other xds replicas don't have it yet.
	Warning string `json:"warning,omitempty"`
}

// Endpoints lists what is registered, by address.
func (k *Keeper) Endpoints(context.Context, url.Values) (Endpoints, error) {
	all, _ := k.endpoints.Read()
	listed := Endpoints{[]Endpoint{}}
	for _, e := range inOrder(all) {
		listed.Endpoints = append(listed.Endpoints, e.Endpoint)
	}
	return listed, nil
}

// Register offers an address to the reconciler. It is safe to repeat.
func (k *Keeper) Register(ctx context.Context, e Endpoint) (_ Receipt, err error) {
	if e.Address, err = config.ParseReplicaAddress(e.Address); err != nil {
		return Receipt{}, admin.Refuse(http.StatusBadRequest, "address: %v", err)
	}
	cfg := k.options.Config()
	d, deployed := cfg.Deployments[e.Deployment]
	pool, pooled := cfg.Pools[e.Pool]
	switch {
	case !deployed:
		return Receipt{}, admin.Refuse(http.StatusNotFound, "the config has no deployment %.64q", e.Deployment)
	case !pooled:
		return Receipt{}, admin.Refuse(http.StatusNotFound, "the config has no pool %.64q", e.Pool)
	case pool.Driver.Name() != "manual":
		return Receipt{}, admin.Refuse(http.StatusConflict, "pool %s has the %s driver, which finds its own addresses", e.Pool, pool.Driver.Name())
	}
	if err := fits(d.Deployment, pool.Pool); err != nil {
		return Receipt{}, admin.Refuse(http.StatusConflict, "%s", strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	err = k.endpoints.Update(func(all map[string]registration) (replicated.Changes[registration], error) {
		switch other, taken := all[e.Address]; {
		case taken && other.Endpoint != e:
			return nil, admin.Refuse(http.StatusConflict, "%s is registered for %s in %s; remove it first", e.Address, other.Deployment, other.Pool)
		case !taken && len(all) >= maxEndpoints:
			return nil, admin.Refuse(http.StatusConflict, "%d endpoints are registered, which is the most; remove some", maxEndpoints)
		}
		return replicated.Changes[registration]{e.Address: {e, pool.Region}}, nil
	})
	return receipt(ctx, k.endpoints, err)
}

// Remove has a registered address drained and forgotten.
func (k *Keeper) Remove(ctx context.Context, r Removal) (Receipt, error) {
	address, err := config.ParseReplicaAddress(r.Address)
	if err != nil {
		return Receipt{}, admin.Refuse(http.StatusBadRequest, "address: %v", err)
	}
	return receipt(ctx, k.endpoints, k.endpoints.Update(func(all map[string]registration) (replicated.Changes[registration], error) {
		if _, found := all[address]; !found {
			return nil, admin.Refuse(http.StatusNotFound, "%s is not registered", address)
		}
		return replicated.Changes[registration]{address: nil}, nil
	}))
}

// Forget gives up on a shard's replicas that are lost or won't stop, for a pool that is gone for good.
func (k *Keeper) Forget(ctx context.Context, f Forgetting) (Receipt, error) {
	// The whole deployment is written, so a stale copy would wipe out the replicas that have been started since.
	if err := k.state.Trade(ctx); err != nil {
		return Receipt{}, admin.Refuse(http.StatusServiceUnavailable, "nothing was forgotten, because Redis can't be reached: %v", err)
	}
	return receipt(ctx, k.state, k.state.Update(func(all map[string]deployment) (replicated.Changes[deployment], error) {
		d := state{f.Deployment: all[f.Deployment]}.clone()[f.Deployment]
		s := d.Shards[f.Pool]
		if s == nil || s.count(Lost, Stopping) == 0 {
			return nil, admin.Refuse(http.StatusNotFound, "%.64q has no lost or stopping replica in %.64q", f.Deployment, f.Pool)
		}
		s.Replicas = slices.DeleteFunc(s.Replicas, func(r replica) bool { return r.in(Lost, Stopping) })
		return replicated.Changes[deployment]{f.Deployment: &d}, nil
	}))
}

func receipt[V any](ctx context.Context, changed *replicated.Map[V], err error) (Receipt, error) {
	if err != nil {
		return Receipt{}, err
	}
	return Receipt{changed.Tell(ctx)}, nil
}

// registration holds only while its pool is in the region that the operator saw.
type registration struct {
	Endpoint
	Region string `json:"region"`
}

// registry indexes the registrations by pool and region, and then by deployment.
type registry struct {
	mu      sync.Mutex
	byPool  map[[2]string]map[string][]string
	changed <-chan struct{}
}

func (k *Keeper) registered(at site) map[string][]string {
	r := &k.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.changed == nil || closed(r.changed) {
		var all map[string]registration
		all, r.changed = k.endpoints.Read()
		r.byPool = map[[2]string]map[string][]string{}
		for _, e := range all {
			key := [2]string{e.Pool, e.Region}
			if r.byPool[key] == nil {
				r.byPool[key] = map[string][]string{}
			}
			r.byPool[key][e.Deployment] = append(r.byPool[key][e.Deployment], e.Address)
		}
	}
	return r.byPool[[2]string{at.Pool, at.Region}]
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
