package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"tradewind/internal/mock"
)

func newMockCommand() *cobra.Command {
	var (
		options           mock.Options
		listen, faultText string
	)
	cmd := &cobra.Command{
		Use:   "mock",
		Short: "Run a stand-in LLM backend, with faults that can be switched",
		Example: `  tradewind mock --name eu --slots 4
  tradewind mock --fault '{"kind":"status","status":429,"retry_after":"7"}'
  curl -X PUT 127.0.0.1:8000/fault -d hang`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.Tokens < 1 {
				return errors.New("--tokens must be at least 1")
			}
			if min(options.Slots, options.Queue) < 0 || min(options.FirstToken, options.TokenInterval) < 0 || options.PrefillRate < 0 {
				return errors.New("--slots, --queue, --first-token, --prefill-rate and --token-interval must not be negative")
			}
			fault, err := mock.ParseFault(faultText)
			if err != nil {
				return fmt.Errorf("--fault: %w", err)
			}
			backend := mock.New(options)
			backend.SetFault(fault)

			listener, err := net.Listen("tcp", listen)
			if err != nil {
				return fmt.Errorf("--listen: %w", err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Mock backend %q is at http://%s/v1\n", options.Name, listener.Addr())
			return serveMock(cmd.Context(), listener, backend)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&listen, "listen", "127.0.0.1:8000", "`ADDRESS` to listen on")
	flags.StringVar(&options.Name, "name", "mock", "`NAME` that every answer begins with")
	flags.StringVar(&options.Key, "key", "", "API `KEY` to require")
	flags.IntVar(&options.Slots, "slots", 32, "requests that run at once; 0 is unlimited")
	flags.IntVar(&options.Queue, "queue", 256, "requests that may wait for a slot before the rest get 503; 0 is unlimited")
	flags.DurationVar(&options.FirstToken, "first-token", 200*time.Millisecond, "fixed part of the time to the first token")
	flags.Float64Var(&options.PrefillRate, "prefill-rate", 10000, "prompt tokens read per second; 0 is instant")
	flags.DurationVar(&options.TokenInterval, "token-interval", 20*time.Millisecond, "time between tokens")
	flags.IntVar(&options.Tokens, "tokens", mock.DefaultTokens, "length of an answer")
	flags.StringVar(&faultText, "fault", "",
		"`FAULT` to start with, as JSON or one of status, quota, hang, stall, reset, error-event, cut, truncate, slow")
	return cmd
}

// serveMock stops without draining: a stopped mock stands for a lost cloud, and a hanging request never ends.
func serveMock(ctx context.Context, listener net.Listener, backend http.Handler) error {
	server := &http.Server{Handler: backend, ReadHeaderTimeout: time.Minute, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
