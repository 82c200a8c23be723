package config

import (
	"context"
	"net"
	"net/netip"
	"slices"
)

// Port is the URL's, or its scheme's.
func (b Backend) Port() string {
	switch {
	case b.URL.Port() != "":
		return b.URL.Port()
	case b.URL.Scheme == "https":
		return "443"
	}
	return "80"
}

// Replicas resolves the host of a backend that has Discover. A server that has addresses of both families must
// count once, so IPv6 ones are used only where there are no others.
func (b Backend) Replicas(ctx context.Context) ([]netip.Addr, error) {
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", b.URL.Hostname())
	for i := range addresses {
		addresses[i] = addresses[i].Unmap()
	}
	if slices.ContainsFunc(addresses, netip.Addr.Is4) {
		addresses = slices.DeleteFunc(addresses, netip.Addr.Is6)
	}
	return addresses, err
}
