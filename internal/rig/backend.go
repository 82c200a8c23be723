package rig

import (
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"

	"tradewind/internal/mock"
	"tradewind/internal/testbed"
)

// Backend is a server on loopback that keeps the inference requests that it gets.
type Backend struct {
	// Server is nil for a scripted backend.
	*mock.Server
	Address string
	// URL ends in /v1.
	URL string

	t       testing.TB
	handler http.Handler
	server  *http.Server

	mu   sync.Mutex
	seen []Request
}

// Request is what a backend saw.
type Request struct {
	Host string
	// Target is the path and query.
	Target string
	Header http.Header
	Body   string
}

// StartMock starts the mock backend. With options.Observe set, Seen stays empty, as a long run needs.
func StartMock(t testing.TB, options mock.Options) *Backend {
	t.Helper()
	b := &Backend{}
	if options.Observe == nil {
		options.Observe = b.keep
	}
	b.Server = mock.New(options)
	return b.serve(t, b.Server)
}

// StartScripted starts a backend that answers each POST with script, and the collector's probes with 404.
func StartScripted(t testing.TB, script func(w http.ResponseWriter, r Request)) *Backend {
	t.Helper()
	b := &Backend{}
	return b.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || r.Method != http.MethodPost {
			http.NotFound(w, r)
			return
		}
		b.keep(r, body)
		script(w, requestOf(r, body))
	}))
}

func requestOf(r *http.Request, body []byte) Request {
	return Request{Host: r.Host, Target: r.RequestURI, Header: r.Header.Clone(), Body: string(body)}
}

func (b *Backend) keep(r *http.Request, body []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.seen = append(b.seen, requestOf(r, body))
}

func (b *Backend) serve(t testing.TB, handler http.Handler) *Backend {
	t.Helper()
	b.t, b.handler, b.Address = t, handler, testbed.FreeAddr(t)
	b.URL = "http://" + b.Address + "/v1"
	b.Start()
	t.Cleanup(b.Stop)
	return b
}

// Start listens again after Stop.
func (b *Backend) Start() {
	b.t.Helper()
	listener, err := net.Listen("tcp", b.Address)
	if err != nil {
		b.t.Fatal(err)
	}
	server := &http.Server{Handler: b.handler, ReadHeaderTimeout: Patience}
	b.server = server
	go func() { _ = server.Serve(listener) }()
}

// Stop closes every connection and refuses new ones.
func (b *Backend) Stop() { _ = b.server.Close() }

// Seen lists the inference requests so far.
func (b *Backend) Seen() []Request {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.seen)
}
