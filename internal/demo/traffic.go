package demo

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"tradewind/internal/wire"
)

const (
	requestInterval = 60 * time.Millisecond
	reportInterval  = 5 * time.Second
)

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

func question(model, prompt string) string {
	return fmt.Sprintf(`{"model":%q,"stream":true,"messages":[{"role":"user","content":%q}]}`, model, prompt)
}

// nthQuestion takes turns: three of the first cloud's kind, two of the second's, one of the third's, and three for the pools.
func (w *world) nthQuestion(n int) string {
	const forPools = -1
	turns := []int{0, 1, forPools, 0, 2, forPools, 0, 1, forPools}
	if turn := turns[n%len(turns)]; turn != forPools {
		return question(cloudModel, "Hi"+strings.Repeat(" and", w.Clouds[turn].promptTokens))
	}
	return question(placedModel, "Hi")
}

// ask streams one answer's text to out, and returns the backend that gave it.
func (t tour) ask(ctx context.Context, question string, out io.Writer) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.url(), strings.NewReader(question))
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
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
	for sent := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-send:
			next := t.world.nthQuestion(sent)
			sent++
			requests.Go(func() {
				backend, err := t.ask(ctx, next, io.Discard)
				if err != nil {
					backend = ""
				}
				select {
				case results <- backend:
				case <-ctx.Done():
				}
			})
		case backend := <-results:
			served[backend]++
		case <-report:
			fmt.Fprintf(t.out, "In %s:", reportInterval)
			for _, backend := range slices.Sorted(maps.Keys(served)) {
				if backend != "" {
					fmt.Fprintf(t.out, " %s %d,", backend, served[backend])
				}
			}
			fmt.Fprintf(t.out, " failed %d\n", served[""])
			clear(served)
		}
	}
}
