package mock_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"tradewind/internal/mock"
)

const (
	key        = "sk-test"
	plainBody  = `{"model":"m"}`
	streamBody = `{"model":"m","stream":true}`
	chatPath   = "/chat/completions"
	// fiveTokens is the answer of a backend from start.
	fiveTokens = "alpha says that the trade"
)

type backend struct {
	*mock.Server
	t   *testing.T
	url string
}

// start serves a mock named alpha, with five-token answers and a key, under a provider-like base path.
func start(t *testing.T, o mock.Options) backend {
	o.Name, o.Key, o.Tokens = "alpha", key, 5
	handler := mock.New(o)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return backend{handler, t, server.URL + "/openai/v1"}
}

func (b backend) open(ctx context.Context, method, path, body string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, b.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Api-Key", key)
	return http.DefaultClient.Do(request)
}

// call returns the reply, its body, and the error that cut the body short.
func (b backend) call(method, path, body string) (*http.Response, string, error) {
	b.t.Helper()
	response, err := b.open(b.t.Context(), method, path, body)
	must(b.t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	return response, string(reply), err
}

func (b backend) expect(method, path, body string, status int, text string) {
	b.t.Helper()
	response, reply, err := b.call(method, path, body)
	if err != nil || response.StatusCode != status || !strings.Contains(reply, text) {
		b.t.Errorf("%s %s gave %d %.300s (%v), want %d with %s", method, path, response.StatusCode, reply, err, status, text)
	}
}

func (b backend) awaitStats(want mock.Stats) {
	b.t.Helper()
	for deadline := time.Now().Add(10 * time.Second); b.Stats() != want; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("stats are %+v, want %+v", b.Stats(), want)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}
