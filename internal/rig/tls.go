package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"
)

// KeyPair is a certificate and its private key, both as PEM.
type KeyPair struct{ Cert, Key string }

// Authority signs certificates for one test.
type Authority struct {
	// PEM is its own certificate.
	PEM string

	t    testing.TB
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// NewAuthority returns an authority that nothing trusts yet.
func NewAuthority(t testing.TB) *Authority {
	t.Helper()
	a := &Authority{t: t, cert: &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}}
	a.key = a.newKey()
	a.PEM = a.sign(a.cert, a.key)
	return a
}

// Issue makes a certificate that serves a server or a client, for host names and IP addresses.
func (a *Authority) Issue(hosts ...string) KeyPair {
	a.t.Helper()
	cert := &x509.Certificate{
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			cert.IPAddresses = append(cert.IPAddresses, ip)
		} else {
			cert.DNSNames = append(cert.DNSNames, host)
		}
	}
	key := a.newKey()
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		a.t.Fatal(err)
	}
	return KeyPair{Cert: a.sign(cert, key), Key: asPEM("PRIVATE KEY", der)}
}

// Client calls an https URL by HTTP/2 if it can, and trusts this authority alone.
func (a *Authority) Client(t testing.TB, url string) Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(a.PEM))
	client := NewClient(t, url)
	client.Transport().TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	client.Transport().ForceAttemptHTTP2 = true
	return client
}

// Transport lets a test change how the client connects, before its first request.
func (c Client) Transport() *http.Transport { return c.HTTP.Transport.(*http.Transport) }

// PEMThatEnvoyRefuses adds a corrupt revocation list to the certificate. Go skips the block and Envoy does not,
// so this passes the config's checks and is then rejected.
func (a *Authority) PEMThatEnvoyRefuses() string { return a.PEM + asPEM("X509 CRL", []byte("corrupt")) }

func (a *Authority) newKey() *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		a.t.Fatal(err)
	}
	return key
}

func (a *Authority) sign(cert *x509.Certificate, key *ecdsa.PrivateKey) string {
	cert.Subject = pkix.Name{CommonName: rand.Text()}
	cert.NotBefore, cert.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, cert, a.cert, key.Public(), a.key)
	if err != nil {
		a.t.Fatal(err)
	}
	return asPEM("CERTIFICATE", der)
}

func asPEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// TLSFront puts backends behind one TLS address, and tells them apart by the name in the handshake alone.
type TLSFront struct {
	// Port is on 127.0.0.1, which is where every name under .localhost leads.
	Port string

	t      testing.TB
	server *httptest.Server

	mu    sync.Mutex
	sites map[string]site
}

type site struct {
	certificate tls.Certificate
	backend     http.Handler
}

// StartTLSFront fails every handshake until Serve is called.
func StartTLSFront(t testing.TB) *TLSFront {
	f := &TLSFront{t: t, sites: map[string]site{}}
	f.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.site(r.TLS.ServerName).backend.ServeHTTP(w, r)
	}))
	f.server.Config.ErrorLog = log.New(io.Discard, "", 0) // Tests make handshakes fail on purpose.
	f.server.TLS = &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		// A resumed session would not show the certificate.
		return &tls.Config{Certificates: []tls.Certificate{f.site(hello.ServerName).certificate}, SessionTicketsDisabled: true}, nil
	}}
	f.server.StartTLS()
	t.Cleanup(func() {
		f.server.CloseClientConnections()
		f.server.Close()
	})
	_, f.Port, _ = net.SplitHostPort(f.server.Listener.Addr().String())
	return f
}

// Serve answers to name with pair and backend, and closes the connections made so far. A client that calls
// an IP address sends the empty name.
func (f *TLSFront) Serve(name string, pair KeyPair, backend *Backend) {
	f.t.Helper()
	certificate, err := tls.X509KeyPair([]byte(pair.Cert), []byte(pair.Key))
	if err != nil {
		f.t.Fatal(err)
	}
	f.mu.Lock()
	f.sites[name] = site{certificate, backend.handler}
	f.mu.Unlock()
	f.server.CloseClientConnections()
}

func (f *TLSFront) site(name string) site {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.sites[name]
}
