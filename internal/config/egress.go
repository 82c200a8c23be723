package config

import (
	"encoding/base64"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// Egress says how backends are reached.
type Egress struct {
	// CA is PEM. At the top level it adds to the system's roots; on a backend it replaces them.
	CA    []byte
	Proxy *Proxy
	// Direct is "proxy: none", by which a backend opts out of the top level's proxy.
	Direct bool
	// NoProxy is only at the top level. Its entries are those of the NO_PROXY variable.
	NoProxy []string
}

// Proxy is an HTTP proxy that takes CONNECT.
type Proxy struct {
	// Address is host:port.
	Address string
	TLS     bool
	// Authorization is the value of Proxy-Authorization, or empty.
	Authorization Secret
}

// Host is the name that the certificate of a proxy with TLS must have.
func (p *Proxy) Host() string {
	host, _, _ := net.SplitHostPort(p.Address)
	return host
}

// ProxyTo is the top level's proxy for a host:port, or nil if that is on loopback or in NoProxy.
func (e Egress) ProxyTo(address string) *Proxy {
	if e.Proxy == nil {
		return nil
	}
	rules := httpproxy.Config{HTTPSProxy: e.Proxy.Address, NoProxy: strings.Join(e.NoProxy, ",")}
	if chosen, _ := rules.ProxyFunc()(&url.URL{Scheme: "https", Host: address}); chosen == nil {
		return nil
	}
	return e.Proxy
}

// ProxyOf is the proxy that a backend is reached through under the top level's e, or nil.
func (e Egress) ProxyOf(b Backend) *Proxy {
	if b.Egress.Proxy != nil || b.Egress.Direct || b.Discover {
		return b.Egress.Proxy
	}
	return e.ProxyTo(b.Address())
}

// Address is the host and port of the backend's URL.
func (b Backend) Address() string { return net.JoinHostPort(b.URL.Hostname(), b.Port()) }

var egressKind = object("egress",
	optional("proxy", "An HTTP proxy that takes CONNECT: its URL, the URL as a secret if it has a password, or none.",
		proxyKind, whole[Egress]),
	optional("no_proxy", "The hosts, .domains and networks that are reached without the proxy. Only at the top level.",
		noProxyKind, func(e *Egress) *[]string { return &e.NoProxy }),
	optional("ca_file", "A PEM file of certificate authorities to trust.",
		fileKind.then(checkCertificates).unlessOffline(), func(e *Egress) *[]byte { return &e.CA }),
).then(func(v *value, e *Egress) {
	onBackend := v.parent != v.top
	switch {
	case v.has("no_proxy") && onBackend:
		v.field("no_proxy").failf("belongs in the top level's egress; to reach this backend directly, write proxy: none")
	case v.has("no_proxy") && !v.has("proxy"):
		v.field("no_proxy").failf("there is no proxy to go around; add proxy, or remove no_proxy")
	case e.Proxy != nil && onBackend && v.parent.has("discover"):
		v.field("proxy").failf("discovered replicas are reached directly; remove proxy or discover")
	}
})

const wantProxy = "the proxy's URL, such as http://proxy.corp:3128, or none"

var proxyKind = convert(shortOrLong(
	scalar(wantProxy, ofType("string"), func(text string) (Secret, error) {
		if strings.Contains(text, "@") {
			return "", errors.New("a password is not written in the config file; put the whole URL in " + secretForms)
		}
		return Secret(text), nil
	}),
	secretKind,
), func(v *value, text Secret, e *Egress) {
	if on, err := parseBool(string(text)); err == nil && !on || strings.EqualFold(string(text), "none") {
		e.Direct = true
	} else if e.Proxy = parseProxy(string(text)); e.Proxy == nil {
		v.failf("expected %s. It has no path, and a password in it is percent-encoded", wantProxy)
	}
})

// parseProxy takes what HTTPS_PROXY may hold, where host:port stands for an http:// URL.
func parseProxy(text string) *Proxy {
	hasScheme := strings.Contains(text, "://")
	if !hasScheme {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil {
		return nil
	}
	user := u.User
	u.User = nil
	if u, err = parseHTTPURL(u.String()); err != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || !hasScheme && u.Port() == "" {
		return nil
	}
	proxy := &Proxy{Address: Backend{URL: u}.Address(), TLS: u.Scheme == "https"}
	if user != nil {
		password, _ := user.Password()
		proxy.Authorization = Secret("Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	return proxy
}

// noProxyKind also takes a NO_PROXY variable's value as it is, with its commas.
var noProxyKind = convert(
	listOf(scalar("a host, a .domain, an IP address or a network such as 10.0.0.0/8", ofType("string"), parseNoProxy)),
	func(_ *value, lists [][]string, into *[]string) {
		for _, list := range lists {
			*into = append(*into, list...)
		}
	})

func parseNoProxy(text string) ([]string, error) {
	entries := strings.Fields(strings.ReplaceAll(strings.ToLower(text), ",", " "))
	for _, entry := range entries {
		host := entry
		if withoutPort, port, err := net.SplitHostPort(entry); err == nil {
			if _, valid := parsePort(port); valid {
				host = withoutPort
			}
		}
		_, notNetwork := netip.ParsePrefix(entry)
		if notNetwork != nil && entry != "*" && !validHost(strings.TrimPrefix(strings.TrimPrefix(host, "*."), ".")) {
			return nil, errExpected
		}
	}
	return entries, nil
}
