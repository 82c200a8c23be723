package collector

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"syscall"
	"time"

	"tradewind/internal/config"
	"tradewind/internal/egress"
	"tradewind/internal/wire"
)

const anthropicVersion = "2023-06-01"

// client reaches one backend as Envoy would. A bare transport follows no redirect, which could take the key elsewhere.
type client struct {
	backend   config.Backend
	transport *http.Transport
}

func newClient(backend config.Backend, network egress.Network) *client {
	return &client{backend: backend, transport: network.ToBackend(backend)}
}

func (c *client) close() { c.transport.CloseIdleConnections() }

// apiURL is the backend's URL with a suffix and its fixed query.
func (c *client) apiURL(suffix string) *url.URL {
	address := c.backend.URL.JoinPath(suffix)
	query := url.Values{}
	for name, value := range c.backend.Query {
		query.Set(name, value)
	}
	address.RawQuery = query.Encode()
	return address
}

// headers holds the backend's key and fixed headers.
func (c *client) headers() http.Header {
	header := http.Header{"User-Agent": {"tradewind-probe"}}
	if c.backend.KeyHeader == "x-api-key" {
		header.Set(wire.AnthropicHeader, anthropicVersion)
	}
	for name, value := range c.backend.Headers {
		header.Set(name, value)
	}
	if c.backend.APIKey != "" {
		header.Set(c.backend.KeyHeader, string(c.backend.Credential()))
	}
	return header
}

// result is how a request ended.
type result struct {
	// status is zero when no headers came.
	status int
	// body stops at the limit that was asked for.
	body []byte
	// tls is nil for plain HTTP.
	tls *tls.ConnectionState
	err error
}

// send makes a POST if there is a body, and otherwise a GET.
func (c *client) send(ctx context.Context, address *url.URL, header http.Header, body []byte, limit int64) result {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return result{err: err}
	}
	request.Header = header
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return result{err: err}
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, limit))
	return result{status: response.StatusCode, body: reply, tls: response.TLS, err: err}
}

// describe uses only words of its own, because net/http's errors can quote what the backend sent.
func (r result) describe() string {
	netError, _ := errors.AsType[net.Error](r.err)
	proxyError, atProxy := errors.AsType[*egress.ProxyError](r.err)
	switch {
	case atProxy && proxyError.Status != 0:
		return proxyError.Error()
	case atProxy:
		return "at the proxy: " + result{err: proxyError.Err}.describe()
	case r.err == nil:
		return fmt.Sprintf("status %d", r.status)
	case is[*net.DNSError](r.err):
		return "the host name did not resolve"
	case netError != nil && netError.Timeout():
		return "timed out"
	case errors.Is(r.err, syscall.ECONNREFUSED):
		return "connection refused"
	case is[x509.HostnameError](r.err):
		return "the TLS certificate is for another name"
	case is[x509.UnknownAuthorityError](r.err):
		return "the TLS certificate is from an unknown authority"
	case is[*tls.CertificateVerificationError](r.err):
		return "the TLS certificate is expired or not valid"
	case is[tls.RecordHeaderError](r.err):
		return "the server does not speak TLS"
	}
	return "the connection failed"
}

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

// jittered is within a tenth of the interval, so that probes that started together drift apart.
func jittered(interval time.Duration) time.Duration {
	return time.Duration(float64(interval) * (0.9 + 0.2*rand.Float64()))
}
