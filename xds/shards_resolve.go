package xds

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"slices"

	"golang.org/x/sync/errgroup"

	"tradewind/internal/config"
)

const lookupsAtOnce = 64

// resolvedHosts holds the last address of each replica that goes by name, since EDS takes only addresses.
type resolvedHosts map[string]*netip.Addr

// fillIn returns the shards with an address for each replica, less the replicas whose names have none.
func (r *resolvedHosts) fillIn(ctx context.Context, shards []config.Shard) []config.Shard {
	r.lookUp(ctx, shards)
	filled := slices.Clone(shards)
	for i, shard := range shards {
		filled[i].Replicas = nil
		taken := map[netip.AddrPort]bool{}
		for _, replica := range shard.Replicas {
			if found := (*r)[replica.Host]; found != nil {
				replica.Address = netip.AddrPortFrom(*found, replica.Address.Port())
			}
			if replica.Address.IsValid() && !taken[replica.Address] {
				filled[i].Replicas, taken[replica.Address] = append(filled[i].Replicas, replica), true
			}
		}
	}
	return filled
}

func (r *resolvedHosts) lookUp(ctx context.Context, shards []config.Shard) {
	ctx, cancel := context.WithTimeout(ctx, discoveryInterval)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(lookupsAtOnce)
	next := resolvedHosts{}
	for _, shard := range shards {
		for _, replica := range shard.Replicas {
			if replica.Address.IsValid() || next[replica.Host] != nil {
				continue
			}
			address := new(netip.Addr)
			if last := (*r)[replica.Host]; last != nil {
				*address = *last
			}
			next[replica.Host] = address
			group.Go(func() error {
				switch found, err := (config.Backend{URL: &url.URL{Host: replica.Host}}).Replicas(ctx); {
				case resolverFailed(err) || slices.Contains(found, *address):
				case len(found) == 0:
					*address = netip.Addr{}
				default:
					*address = slices.MinFunc(found, netip.Addr.Compare)
				}
				return nil
			})
		}
	}
	_ = group.Wait() // No lookup returns an error.
	*r = next
}

// resolverFailed is true of an error that says nothing of the name, so that the last addresses known should stay.
func resolverFailed(err error) bool {
	missing, isDNS := errors.AsType[*net.DNSError](err)
	return err != nil && (!isDNS || !missing.IsNotFound)
}
