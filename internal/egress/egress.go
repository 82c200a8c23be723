// Package egress builds the HTTP transports by which Tradewind itself calls out, with the proxy and the
// authorities that Envoy is given.
package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"time"

	"tradewind/internal/config"
)

// connectTimeout ends the dials that net/http carries on with after their request has given up.
const connectTimeout = 10 * time.Second

// Network is the config's top-level egress. Its transports share one set of authorities, which is large.
type Network struct {
	settings config.Egress
	// To crypto/tls, nil means the system's alone.
	roots *x509.CertPool
}

// New adds the settings' authorities to the system's.
func New(settings config.Egress) Network {
	n := Network{settings: settings}
	if len(settings.CA) > 0 {
		if n.roots, _ = x509.SystemCertPool(); n.roots == nil {
			n.roots = x509.NewCertPool()
		}
		n.roots.AppendCertsFromPEM(settings.CA)
	}
	return n
}

// ToBackend reaches a backend as Envoy does, so it reads no proxy from the environment.
func (n Network) ToBackend(backend config.Backend) *http.Transport {
	roots, proxy := n.roots, n.settings.ProxyOf(backend)
	if len(backend.Egress.CA) > 0 {
		roots = x509.NewCertPool()
		roots.AppendCertsFromPEM(backend.Egress.CA)
	}
	return n.transport(roots, func(string) *config.Proxy { return proxy })
}

// ToAnyHost is for downloads. Where the config says nothing of a proxy, HTTPS_PROXY applies.
func (n Network) ToAnyHost() *http.Transport {
	transport := n.transport(n.roots, n.settings.ProxyTo)
	if n.settings.Proxy == nil && !n.settings.Direct {
		transport.Proxy = http.ProxyFromEnvironment
	}
	return transport
}

// transport speaks only HTTP/1.1, where a time-out closes the connection; HTTP/2 would go on using a dead one.
func (n Network) transport(roots *x509.CertPool, proxyTo func(address string) *config.Proxy) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, connectTimeout)
			defer cancel()
			if proxy := proxyTo(address); proxy != nil {
				return n.tunnel(ctx, proxy, address)
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
		TLSClientConfig:        trusting(roots),
		TLSHandshakeTimeout:    connectTimeout,
		IdleConnTimeout:        45 * time.Second,
		MaxResponseHeaderBytes: maxHeaders,
	}
}

func trusting(roots *x509.CertPool) *tls.Config {
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
}
