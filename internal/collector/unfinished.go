package collector

import (
	"context"
	"net/http"

	"tradewind/internal/config"
)

// Unfinished asks one inference server how many requests it has, running or waiting.
func Unfinished(ctx context.Context, server config.Backend, over *http.Transport) (requests int, known bool) {
	reading, state, _ := scrape(ctx, &client{backend: server, transport: over})
	return reading.Running + reading.Waiting, state == pageReadable
}
