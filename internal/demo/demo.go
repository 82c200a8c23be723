// Package demo runs the gateway over three mock clouds.
package demo

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"tradewind/internal/config"
	"tradewind/internal/gateway"
	"tradewind/internal/mock"
)

const model = "demo"

// Options configure `tradewind demo`.
type Options struct {
	EnvoyBinary string
	// Listen is empty for the usual port, or a free one if that is taken.
	Listen string
	// Duration is zero to run until ctx ends.
	Duration    time.Duration
	Out, Errors io.Writer
}

type cloud struct {
	name, region, scope     string
	inputPrice, outputPrice float64
	firstToken              time.Duration
	address                 string
}

// Run serves until ctx ends or the time is up.
func Run(ctx context.Context, o Options) error {
	clouds := []cloud{
		{name: "aurora", region: "us-virginia", scope: "US", inputPrice: 0.10, outputPrice: 0.40, firstToken: 350 * time.Millisecond},
		{name: "borealis", region: "eu-frankfurt", scope: "EUROPE", inputPrice: 0.15, outputPrice: 0.60, firstToken: 200 * time.Millisecond},
		{name: "cirrus", region: "ap-tokyo", scope: "APAC", inputPrice: 0.35, outputPrice: 0.75, firstToken: 120 * time.Millisecond},
	}
	// The clouds outlive ctx, so that the gateway's last requests can finish.
	cloudsCtx, stopClouds := context.WithCancel(context.WithoutCancel(ctx))
	defer stopClouds()
	for i := range clouds {
		if err := clouds[i].start(cloudsCtx); err != nil {
			return err
		}
	}
	folder, err := os.MkdirTemp("", "tradewind-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	file := filepath.Join(folder, "tradewind.yaml")
	if err := writeConfig(file, o.Listen, clouds); err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return gateway.Run(ctx, gateway.Options{
			ConfigFile: file, EnvoyBinary: o.EnvoyBinary, Concurrency: 2, EnvoyLog: o.Errors,
			Log: slog.New(slog.NewTextHandler(o.Errors, nil)),
			Ready: func(cfg *config.Config) {
				group.Go(func() error {
					defer stop()
					return tour{out: o.Out, config: cfg, file: file, clouds: clouds}.run(ctx, o.Duration)
				})
			},
		})
	})
	return group.Wait()
}

func (c *cloud) start(ctx context.Context) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	c.address = listener.Addr().String()
	backend := mock.New(mock.Options{Name: c.name, Slots: 32, FirstToken: c.firstToken, TokenInterval: 25 * time.Millisecond})
	// If a cloud stops early, the gateway routes around it and the traffic table shows so.
	go func() { _ = gateway.ServeHTTP(ctx, listener, backend) }()
	return nil
}

func writeConfig(file, listen string, clouds []cloud) (err error) {
	if listen == "" {
		if listen, err = freeAddress("127.0.0.1:8080"); err != nil {
			return err
		}
	}
	admin, err := freeAddress("127.0.0.1:9090")
	if err != nil {
		return err
	}
	var regions, backends, targets strings.Builder
	for _, c := range clouds {
		fmt.Fprintf(&regions, "  %s: {scope: %s}\n", c.region, c.scope)
		fmt.Fprintf(&backends, "  %s: {url: \"http://%s/v1\", region: %s}\n", c.name, c.address, c.region)
		fmt.Fprintf(&targets, "      - {backend: %s, price: {input: %.2f, output: %.2f}}\n", c.name, c.inputPrice, c.outputPrice)
	}
	return os.WriteFile(file, fmt.Appendf(nil, "gateway: {listen: %q}\nadmin: {listen: %q}\nregions:\n%sbackends:\n%smodels:\n  %s:\n    targets:\n%s",
		listen, admin, &regions, &backends, model, &targets), 0o600)
}

func freeAddress(preferred string) (string, error) {
	listener, err := net.Listen("tcp", preferred)
	if err != nil {
		if listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return "", err
		}
	}
	return listener.Addr().String(), listener.Close()
}
