package config

import (
	"errors"
	"net/netip"
	"strings"
)

// Gateway is the endpoint that clients call.
type Gateway struct {
	Listen netip.AddrPort
	// Region is assumed for an Envoy or extproc that states none.
	Region   string
	TLS      *KeyPair
	MaxBody  int64
	Attempts int
	// Extproc holds host:port or unix:/path addresses, as Envoy reaches them.
	Extproc      []string
	TenantHeader *TenantHeader
	// CORS holds the origins whose pages may call the gateway, as browsers spell them.
	CORS []string
}

// KeyPair is a PEM certificate chain and its private key.
type KeyPair struct {
	Cert []byte
	Key  Secret
}

// TenantHeader names a request header that states the tenant in place of a key.
type TenantHeader struct {
	Name string
	// From lists the networks that may send it. The user's own edge always may.
	From []netip.Prefix
}

// Admin is the operator's HTTP endpoint.
type Admin struct {
	Listen netip.AddrPort
	Token  Secret
}

var gatewayKind = object("gateway",
	optional("listen", "The address that clients call. Beyond loopback, it needs tenants.",
		listenKind.orElse("127.0.0.1:8080"), func(g *Gateway) *netip.AddrPort { return &g.Listen }),
	optional("region", "Where the gateway runs, for an Envoy or extproc that states no region of its own.",
		regionReference, func(g *Gateway) *string { return &g.Region }),
	optional("tls", "Serves HTTPS with this certificate.",
		pointerTo(keyPairKind), func(g *Gateway) **KeyPair { return &g.TLS }),
	optional("max_body", "The largest request body, in bytes or with a unit.",
		byteSize(1<<10, 512<<20).orElse("32MiB"), func(g *Gateway) *int64 { return &g.MaxBody }),
	optional("attempts", "How many times one request may be tried, the first included.",
		integer(1, 10).orElse(3), func(g *Gateway) *int { return &g.Attempts }),
	optional("extproc", "Where Envoy reaches the extprocs: host:port or unix:/path.",
		extprocKind.orElse("127.0.0.1:9002"), func(g *Gateway) *[]string { return &g.Extproc }),
	optional("tenant_header", "A trusted request header that states the tenant in place of a key.",
		pointerTo(tenantHeaderKind), func(g *Gateway) **TenantHeader { return &g.TenantHeader }),
	optional("cors", "The origins whose web pages may call the gateway, such as https://app.example.com.",
		listOf(scalar("an origin, such as https://app.example.com", ofType("string"), parseOrigin)),
		func(g *Gateway) *[]string { return &g.CORS }),
)

func parseOrigin(text string) (string, error) {
	if strings.Contains(text, "*") {
		return "", errors.New("patterns are not accepted; list each origin, as in https://app.example.com")
	}
	u, err := parseHTTPURL(strings.TrimSuffix(text, "/"))
	if err != nil {
		return "", errExpected
	}
	if u.Path != "" || u.RawQuery != "" {
		return "", errors.New("an origin has no path; write only the scheme, host and port, as in https://app.example.com")
	}
	// A browser leaves out the scheme's own port.
	return u.Scheme + "://" + strings.TrimSuffix(u.Host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme]), nil
}

var tenantHeaderKind = shortOrLong(
	convert(headerName(checkTenantHeader), func(_ *value, name string, h *TenantHeader) { h.Name = name }),
	object("tenant_header",
		required("name", "The header's name, such as "+ownTenantHeader+".",
			headerName(checkTenantHeader), func(h *TenantHeader) *string { return &h.Name }),
		optional("from", "The addresses or networks that may send it, besides your own edge.",
			listOf(networkKind), func(h *TenantHeader) *[]netip.Prefix { return &h.From }),
	),
)

var adminKind = object("admin",
	optional("listen", "The address of the admin API and metrics. Beyond loopback, it needs a token.",
		listenKind.orElse("127.0.0.1:9090"), func(a *Admin) *netip.AddrPort { return &a.Listen }),
	optional("token", "The secret that admin requests must present.",
		secretKind, func(a *Admin) *Secret { return &a.Token }),
).then(func(v *value, a *Admin) {
	if !a.Listen.Addr().IsLoopback() && !v.has("token") {
		v.field("listen").failf("beyond loopback, admin needs a token; add token: {env: NAME}, or listen on 127.0.0.1")
	}
})
