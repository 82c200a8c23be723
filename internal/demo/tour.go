package demo

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"tradewind/internal/config"
	"tradewind/internal/wire"
)

const (
	question = `{"model":"` + model + `","stream":true,"messages":[{"role":"user","content":"Hi"}]}`

	requestInterval = 200 * time.Millisecond
	reportInterval  = 5 * time.Second
)

// tour shows one answer, says what to try, and then keeps some traffic going.
type tour struct {
	out    io.Writer
	config *config.Config
	file   string
	clouds []cloud
}

func (t tour) url() string {
	return "http://" + t.config.Gateway.Listen.String() + "/v1/chat/completions"
}

func (t tour) run(ctx context.Context, duration time.Duration) error {
	fmt.Fprintf(t.out, "Tradewind is serving at http://%s/v1, over three mock clouds:\n\n", t.config.Gateway.Listen)
	for _, c := range t.clouds {
		fmt.Fprintf(t.out, "  %-9s %-13s $%.2f in, $%.2f out per million; first token in %s\n", c.name, c.region, c.inputPrice, c.outputPrice, c.firstToken)
	}
	fmt.Fprint(t.out, "\nAn answer, streamed through Envoy:\n\n  ")
	if _, err := t.ask(ctx, t.out); err != nil && ctx.Err() == nil {
		return fmt.Errorf("the demo's first request failed: %w", err)
	}
	fmt.Fprintf(t.out, `

Ask one yourself. Add -H 'x-tradewind-scope: europe' to keep it in Europe.

  curl -iN %s \
    -d '%s'

Break the cheapest cloud and watch the traffic move; then mend it.

  curl -X PUT %[3]s/fault -d reset
  curl -X DELETE %[3]s/fault

Edits to %s apply at once. Ctrl-C stops.

`, t.url(), question, t.clouds[0].address, t.file)

	if duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, duration)
		defer cancel()
	}
	t.sendTraffic(ctx)
	return nil
}

// ask streams one answer's text to out, and returns the backend that gave it.
func (t tour) ask(ctx context.Context, out io.Writer) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.url(), strings.NewReader(question))
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("the gateway answered %s", response.Status)
	}
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		event := gjson.Parse(strings.TrimPrefix(lines.Text(), "data:"))
		if problem := event.Get("error.message"); problem.Exists() {
			return "", fmt.Errorf("the stream broke: %s", problem)
		}
		fmt.Fprint(out, event.Get("choices.0.delta.content").Str)
	}
	return response.Header.Get(wire.BackendHeader), lines.Err()
}

func (t tour) sendTraffic(ctx context.Context) {
	var requests sync.WaitGroup
	defer requests.Wait()
	served, results := map[string]int{}, make(chan string)
	send, report := time.Tick(requestInterval), time.Tick(reportInterval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-send:
			requests.Go(func() {
				backend, err := t.ask(ctx, io.Discard)
				if err != nil {
					backend = "failed"
				}
				select {
				case results <- backend:
				case <-ctx.Done():
				}
			})
		case backend := <-results:
			served[backend]++
		case <-report:
			fmt.Fprintf(t.out, "Answers in the last %s:", reportInterval)
			for _, c := range t.clouds {
				fmt.Fprintf(t.out, "  %s %2d", c.name, served[c.name])
			}
			fmt.Fprintf(t.out, "  failed %d\n", served["failed"])
			clear(served)
		}
	}
}
