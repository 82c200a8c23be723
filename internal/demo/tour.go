package demo

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"tradewind/internal/config"
)

// tour shows one answer, says what to try, and then keeps some traffic going.
type tour struct {
	out    io.Writer
	config *config.Config
	world  *world
}

func (t tour) url() string {
	return "http://" + t.config.Gateway.Listen.String() + "/v1/chat/completions"
}

func (t tour) run(ctx context.Context, duration time.Duration) error {
	fmt.Fprintf(t.out, "Tradewind is serving at http://%s/v1\n\nThe model %q is on three mock clouds:\n\n", t.config.Gateway.Listen, cloudModel)
	for _, c := range t.world.Clouds {
		fmt.Fprintf(t.out, "  %-9s %-13s $%.2f in, $%.2f out per million; first token in %s\n", c.Name, c.Region, c.InputPrice, c.OutputPrice, c.firstToken)
	}
	fmt.Fprintf(t.out, "\nThe model %q is on eight mock replicas, placed 4 + 4 over two GPU pools.\n", placedModel)
	fmt.Fprint(t.out, "\nAn answer, streamed through Envoy:\n\n  ")
	hello := question(cloudModel, "Hi")
	if _, err := t.ask(ctx, hello, &wrapping{out: t.out}); err != nil && ctx.Err() == nil {
		return fmt.Errorf("the demo's first request failed: %w", err)
	}
	fmt.Fprintf(t.out, `

Ask one yourself. Add -H 'x-tradewind-scope: europe' to keep it in Europe.

curl -iN %s \
-d '%s'

Open the dashboard. Break, slow or reprice a cloud, and watch the traffic move.

  http://%s/

Edits to this file apply at once. Ctrl-C stops.

  %s

`, t.url(), hello, t.config.Admin.Listen, t.world.configFile())

	if duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, duration)
		defer cancel()
	}
	t.sendTraffic(ctx)
	return nil
}

// wrapping is written a word at a time, and starts a new indented line before one that would not fit a terminal.
type wrapping struct {
	out   io.Writer
	width int
}

func (w *wrapping) Write(word []byte) (int, error) {
	const room = 76
	text := string(word)
	if w.width += len(text); w.width > room {
		text = strings.TrimLeft(text, " ")
		w.width, text = len(text), "\n  "+text
	}
	_, err := io.WriteString(w.out, text)
	return len(word), err
}
