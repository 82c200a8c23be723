//go:build bench || chaos || soak

package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"tradewind/internal/rig"
	"tradewind/internal/wire"
)

const clientPatience = time.Minute

// call is a chat request, and what its answer must be.
type call struct {
	body   []byte
	stream bool
	// headers are names and values in turn.
	headers []string
	// tokens is the length of a whole answer.
	tokens int
	// patience replaces clientPatience. With leaves, running out of it is the client's choice and no failure.
	patience time.Duration
	leaves   bool
	// group is copied to the result.
	group string
}

// verdict is how a call ended for its client.
type verdict uint8

const (
	succeeded verdict = iota
	// failed is any end without a whole answer, unless a stream had already brought a token.
	failed
	// brokeLoudly is an error event or a broken connection after the first token. An SDK raises both.
	brokeLoudly
	// brokeSilently is a stream that an SDK would take for a whole one, or wait on for ever.
	brokeSilently
	left
)

func (v verdict) String() string {
	return [...]string{"succeeded", "failed", "broke with an error", "broke with no error", "client left"}[v]
}

type result struct {
	verdict          verdict
	status, attempts int
	group, backend   string
	// message is empty for a success.
	message string
	sent    time.Time
	// firstToken is a plain reply's whole time, and zero if no token came.
	firstToken, took time.Duration
}

func (r result) ended() time.Time { return r.sent.Add(r.took) }

// errIncomplete is a reply that ends cleanly and holds no error, but is not the whole answer.
var errIncomplete = errors.New("the answer is incomplete")

// send counts time from sent, so that a request that an open loop starts late is charged for the delay.
func (c call) send(client rig.Client, sent time.Time) result {
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(c.patience, clientPatience))
	defer cancel()
	r := result{group: c.group, sent: sent}
	err := c.exchange(ctx, client, &r)
	r.took = time.Since(sent)
	switch {
	case err == nil:
		return r
	case c.leaves && ctx.Err() != nil:
		r.verdict = left
	case r.firstToken == 0:
		r.verdict = failed
	case errors.Is(err, errIncomplete) || ctx.Err() != nil:
		r.verdict = brokeSilently
	default:
		r.verdict = brokeLoudly
	}
	r.message = err.Error()
	return r
}

func (c call) exchange(ctx context.Context, client rig.Client, r *result) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, client.URL+rig.ChatPath, bytes.NewReader(c.body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(c.headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := client.HTTP.Do(request)
	if err != nil {
		return cmp.Or(errors.Unwrap(err), err) // The wrapper only repeats the URL.
	}
	defer response.Body.Close()
	r.status, r.backend = response.StatusCode, response.Header.Get(wire.BackendHeader)
	r.attempts, _ = strconv.Atoi(response.Header.Get(wire.AttemptsHeader))
	if c.stream && r.status == http.StatusOK {
		return c.readStream(response.Body, r)
	}
	return c.readPlain(response.Body, r)
}

func (c call) readPlain(reply io.Reader, r *result) error {
	body, err := io.ReadAll(reply)
	switch {
	case err != nil:
		return err
	case r.status != http.StatusOK || gjson.GetBytes(body, "error").Exists():
		return errorIn(body)
	case !gjson.ValidBytes(body) || len(bytes.Fields([]byte(gjson.GetBytes(body, "choices.0.message.content").Str))) != c.tokens:
		return errIncomplete
	}
	r.firstToken = time.Since(r.sent)
	return nil
}

// readStream searches events rather than parses them, since it shares a machine with what it measures.
func (c call) readStream(reply io.Reader, r *result) error {
	tokens, finished := 0, false
	lines := bufio.NewScanner(reply)
	for lines.Scan() {
		data, isData := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
		_, content, hasContent := bytes.Cut(data, []byte(`"content":"`))
		switch {
		case !isData:
		case hasContent && !bytes.HasPrefix(content, []byte(`"`)):
			if tokens++; tokens == 1 {
				r.firstToken = time.Since(r.sent)
			}
		case string(data) == "[DONE]":
			finished = true
		case gjson.GetBytes(data, "error").Exists():
			return errorIn(data)
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	if !finished || tokens != c.tokens {
		return errIncomplete
	}
	return nil
}

func errorIn(body []byte) error {
	return fmt.Errorf("%.300s", cmp.Or(gjson.GetBytes(body, "error.message").Str, string(body), "an empty body"))
}
