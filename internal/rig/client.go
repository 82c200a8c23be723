package rig

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"tradewind/internal/wire"
)

// Client calls a gateway. It is safe on any goroutine.
type Client struct {
	// URL has no path.
	URL  string
	HTTP *http.Client

	t testing.TB
}

// NewClient follows no redirect and asks for no compression.
func NewClient(t testing.TB, url string) Client {
	transport := &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}
	t.Cleanup(transport.CloseIdleConnections)
	return Client{URL: url, t: t, HTTP: &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Reply is a whole reply.
type Reply struct {
	Status int
	Header http.Header
	Body   string
	// Err is why the request failed or the body ended early.
	Err error
}

// Backend is the one that answered.
func (r Reply) Backend() string { return r.Header.Get(wire.BackendHeader) }

// Attempts is how many the gateway made.
func (r Reply) Attempts() int {
	attempts, _ := strconv.Atoi(r.Header.Get(wire.AttemptsHeader))
	return attempts
}

// Field reads a JSON body by a gjson path.
func (r Reply) Field(path string) string { return gjson.Get(r.Body, path).String() }

func (r Reply) String() string {
	return fmt.Sprintf("status %d from %q after %d attempts (error %v): %.600s", r.Status, r.Backend(), r.Attempts(), r.Err, r.Body)
}

// Open sends a request and returns as soon as the reply's headers have come. headers are names and values in turn.
func (c Client) Open(method, path, body string, headers ...string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.URL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	for pair := range slices.Chunk(headers, 2) {
		if strings.EqualFold(pair[0], "host") {
			request.Host = pair[1]
		} else {
			request.Header.Add(pair[0], pair[1])
		}
	}
	return c.HTTP.Do(request)
}

// Do sends a request and reads the whole reply.
func (c Client) Do(method, path, body string, headers ...string) Reply {
	response, err := c.Open(method, path, body, headers...)
	if err != nil {
		return Reply{Err: err}
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return Reply{Status: response.StatusCode, Header: response.Header, Body: string(content), Err: err}
}

// ChatPath is the chat endpoint.
const ChatPath = "/v1/chat/completions"

// ChatBody is a small request.
func ChatBody(model string, stream bool) string {
	return fmt.Sprintf(`{"model":%q,"stream":%t,"messages":[{"role":"user","content":"Hi"}]}`, model, stream)
}

// Chat asks for a plain answer.
func (c Client) Chat(model string, headers ...string) Reply {
	return c.Do(http.MethodPost, ChatPath, ChatBody(model, false), headers...)
}

// Stream asks for a streamed answer and reads all of it.
func (c Client) Stream(model string, headers ...string) Reply {
	return c.Do(http.MethodPost, ChatPath, ChatBody(model, true), headers...)
}

// Expect fails the test unless the reply is whole and has status. With backend, it must come from there.
func Expect(t testing.TB, reply Reply, status int, backend ...string) {
	t.Helper()
	if reply.Err != nil || reply.Status != status || len(backend) > 0 && !slices.Contains(backend, reply.Backend()) {
		t.Fatalf("want status %d from %q, got %v", status, backend, reply)
	}
}

var pageClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: Patience}

// Fetch returns a page, or "" if it does not answer 200.
func Fetch(url string) string {
	response, err := pageClient.Get(url) //nolint:noctx // It also runs in cleanups, after the test's context has ended.
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return ""
	}
	return string(page)
}

// Metric sums the series of one metric at an admin address that have each of labels, such as `backend="a"`.
func Metric(admin, name string, labels ...string) (sum float64) {
	for line := range strings.Lines(Fetch("http://" + admin + "/metrics")) {
		rest, isMetric := strings.CutPrefix(line, name)
		if !isMetric || rest[0] != '{' && rest[0] != ' ' ||
			slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(rest, label) }) {
			continue
		}
		value, _ := strconv.ParseFloat(strings.TrimSpace(rest[strings.LastIndexByte(rest, ' '):]), 64)
		sum += value
	}
	return sum
}
