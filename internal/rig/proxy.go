package rig

import (
	"crypto/tls"
	"encoding/base64"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync"
	"testing"
)

// Proxy is an HTTP proxy that takes only CONNECT. Whatever the name, it connects to that port on 127.0.0.1.
type Proxy struct {
	// URL names the proxy as localhost, and holds its user and password.
	URL string

	mu   sync.Mutex
	seen []Request
}

// ProxyOptions are optional.
type ProxyOptions struct {
	// Password is demanded of the user "gateway".
	Password string
	// Certificate makes the proxy speak TLS.
	Certificate *KeyPair
}

// StartProxy serves until the test ends.
func StartProxy(t testing.TB, options ProxyOptions) *Proxy {
	t.Helper()
	p, address, authorization := &Proxy{}, &url.URL{Scheme: "http"}, ""
	if options.Password != "" {
		address.User = url.UserPassword("gateway", options.Password)
		authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte("gateway:"+options.Password))
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method != http.MethodConnect:
			w.WriteHeader(http.StatusMethodNotAllowed)
		case r.Header.Get("Proxy-Authorization") != authorization:
			w.WriteHeader(http.StatusProxyAuthRequired)
		default:
			p.tunnel(w, r)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if pair := options.Certificate; pair != nil {
		certificate, err := tls.X509KeyPair([]byte(pair.Cert), []byte(pair.Key))
		if err != nil {
			t.Fatal(err)
		}
		address.Scheme, server.TLS = "https", &tls.Config{Certificates: []tls.Certificate{certificate}}
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	_, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	address.Host = "localhost:" + port
	p.URL = address.String()
	return p
}

func (p *Proxy) tunnel(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	p.seen = append(p.seen, requestOf(r, nil))
	p.mu.Unlock()
	_, port, _ := net.SplitHostPort(r.Host)
	upstream, err := net.Dial("tcp", "127.0.0.1:"+port)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer upstream.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	// As many real proxies put it.
	_, _ = io.WriteString(client, "HTTP/1.0 200 Connection established\r\n\r\n")
	go func() {
		_, _ = io.Copy(upstream, buffered)
		_ = upstream.Close()
	}()
	_, _ = io.Copy(client, upstream)
}

// Seen lists the CONNECT requests that were let in.
func (p *Proxy) Seen() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.seen)
}
