package collector

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/dustin/go-humanize/english"

	"tradewind/internal/egress"
)

const (
	freeCheckTimeout = 15 * time.Second
	// maxCatalogue is for marketplaces, whose model lists run to megabytes.
	maxCatalogue  = 16 << 20
	expiryWarning = 14 * 24 * time.Hour
)

// examine stops at the first failure, since what follows would only repeat it.
func (c *Checkup) examine(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, freeCheckTimeout)
	defer cancel()
	if c.checkDNS(ctx); c.Has(Failed) {
		return
	}
	list := c.client.send(ctx, c.client.apiURL("/models"), c.client.headers(), nil, maxCatalogue)
	if list.status == 0 {
		c.noteUnreachable(list)
		return
	}
	c.noteReached(list.tls)
	if c.checkKey(ctx, list); !c.Has(Failed) {
		c.checkModelNames(list)
	}
}

func (c *Checkup) checkDNS(ctx context.Context) {
	host := c.client.backend.URL.Hostname()
	if c.proxy != nil || net.ParseIP(host) != nil {
		return
	}
	if addresses, err := c.client.backend.Replicas(ctx); err != nil {
		c.note("dns", "", Failed, host+" does not resolve", "Check the url. If only a proxy knows outside names, set egress.proxy.")
	} else {
		c.note("dns", "", Passed, host+" has "+english.Plural(len(addresses), "address", "addresses"), "")
	}
}

func (c *Checkup) noteUnreachable(r result) {
	check, advice := "tls", ""
	refusal, atProxy := errors.AsType[*egress.ProxyError](r.err)
	switch {
	case atProxy:
		check, advice = "proxy", c.adviceOnProxy(refusal.Status)
	case is[x509.UnknownAuthorityError](r.err):
		advice = "For a private authority, or a proxy that inspects TLS, put its certificate in egress.ca_file."
	case is[x509.HostnameError](r.err):
		advice = "In the url, use a name that the certificate has."
	case is[*tls.CertificateVerificationError](r.err):
		advice = "Renew it, or check this machine's clock."
	case is[tls.RecordHeaderError](r.err):
		advice = "Check the url's port, or write http:// if the server is your own."
	default:
		check, advice = "connect", "Check that the server runs at "+c.client.backend.Address()+"."
		if c.proxy == nil && c.client.backend.URL.Scheme == "https" {
			advice += " If this network needs a proxy, set egress.proxy; HTTPS_PROXY is not read."
		}
	}
	c.note(check, "", Failed, r.describe(), advice)
}

func (c *Checkup) adviceOnProxy(status int) string {
	switch {
	case status == 0:
		return "Check that egress.proxy, " + c.proxy.Address + ", is right, and that egress.ca_file covers an https:// one."
	case status == http.StatusProxyAuthRequired:
		return "It wants a user and password. Put the URL with them in a variable, and write egress.proxy: {env: NAME}."
	case status >= http.StatusInternalServerError:
		return "It could not reach " + c.client.backend.Address() + ". Check the url, or list an inside host in egress.no_proxy."
	}
	return "Have it allow CONNECT to " + c.client.backend.Address() + ", or list the host in egress.no_proxy."
}

func (c *Checkup) noteReached(state *tls.ConnectionState) {
	if c.proxy != nil {
		c.note("proxy", "", Passed, c.proxy.Address+" resolves the name and connects", "")
	}
	if state == nil {
		c.note("connect", "", Passed, "plain HTTP", "")
		return
	}
	expiry := state.PeerCertificates[0].NotAfter
	detail := fmt.Sprintf("%s; the certificate is valid until %s", tls.VersionName(state.Version), expiry.Format(time.DateOnly))
	if time.Until(expiry) < expiryWarning {
		c.note("tls", "", Warned, detail, "That is soon. Check that it gets renewed.")
	} else {
		c.note("tls", "", Passed, detail, "")
	}
}
