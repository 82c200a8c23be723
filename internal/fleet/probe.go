package fleet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"syscall"
	"time"

	"tradewind/internal/collector"
	"tradewind/internal/config"
)

const probeTimeout = 5 * time.Second

// prober asks a replica itself how it is.
type prober interface {
	// health returns what is wrong, or nothing.
	health(ctx context.Context, address, path string) (problem string)
	// unfinished is the replica's own count of its requests. backend is zero for a deployment that is gone.
	unfinished(ctx context.Context, address string, backend config.Backend) (requests int, known bool)
}

// httpProber goes straight to the replica, as Envoy does, and follows no redirect.
type httpProber struct{ transport *http.Transport }

func (p httpProber) health(ctx context.Context, address, path string) string {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
	if err != nil {
		return err.Error()
	}
	response, err := p.transport.RoundTrip(request)
	// These words are saved, so they leave out what differs from one try to the next.
	if errors.Is(err, syscall.ECONNREFUSED) {
		return address + " refuses connections"
	} else if err != nil {
		return address + " does not answer"
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Sprintf("%s answers %s with status %d", address, path, response.StatusCode)
	}
	return ""
}

func (p httpProber) unfinished(ctx context.Context, address string, backend config.Backend) (int, bool) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	page := url.URL{Scheme: "http", Host: address, Path: "/metrics"}
	if set := backend.Probe.Metrics; set != nil {
		page.Path, page.RawQuery = set.Path, set.RawQuery
		if host, _, _ := net.SplitHostPort(address); set.Port() != "" {
			page.Host = net.JoinHostPort(host, set.Port())
		}
	}
	backend.URL, backend.Probe.Metrics = &page, &page
	return collector.Unfinished(ctx, backend, p.transport)
}
