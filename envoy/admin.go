package envoy

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"tradewind/internal/wire"
)

const (
	adminPollInterval = 20 * time.Millisecond
	// drainPeriod is a little under the time that Kubernetes and most service managers allow.
	drainPeriod = 25 * time.Second
)

// Admin talks to Envoy's admin endpoint on a Unix socket.
type Admin struct{ client *http.Client }

// NewAdmin does not connect yet.
func NewAdmin(socket string) *Admin {
	return &Admin{&http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}}}
}

// AwaitReady returns when Envoy has started its listeners.
func (a *Admin) AwaitReady(ctx context.Context) error {
	return poll(ctx, func() bool {
		// Envoy calls itself live a moment before its workers have taken the listeners.
		started, err := a.gauge(ctx, "listener_manager.workers_started")
		return err == nil && started == 1
	})
}

// Drain stops new connections and waits a while for running requests to finish.
func (a *Admin) Drain(ctx context.Context, log *slog.Logger) {
	ctx, cancel := context.WithTimeout(ctx, drainPeriod)
	defer cancel()
	// Failing the health check makes Envoy close each connection after its current reply.
	for _, path := range []string{"/healthcheck/fail", "/drain_listeners?inboundonly"} {
		if _, err := a.call(ctx, http.MethodPost, path); err != nil {
			return
		}
	}
	announced := false
	err := poll(ctx, func() bool {
		running, err := a.gauge(ctx, "http."+wire.FrontListener+".downstream_rq_active")
		if running > 0 && !announced {
			log.Info("waiting for running requests; a second signal stops at once", "requests", running, "limit", drainPeriod)
			announced = true
		}
		return err != nil || running == 0
	})
	if err != nil {
		log.Warn("stopping with requests still running")
	}
}

func (a *Admin) gauge(ctx context.Context, name string) (int, error) {
	line, err := a.call(ctx, http.MethodGet, "/stats?type=Gauges&filter=^"+name+"$")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(strings.TrimPrefix(line, name+":")))
}

func (a *Admin) call(ctx context.Context, method, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://envoy"+path, nil)
	if err != nil {
		return "", err
	}
	response, err := a.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s answered %s", path, response.Status)
	}
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func poll(ctx context.Context, done func() bool) error {
	for !done() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(adminPollInterval):
		}
	}
	return nil
}
