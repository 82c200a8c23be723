package mock_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"tradewind/internal/mock"
)

func TestRefusalsHaveTheAPIsShape(t *testing.T) {
	b := start(t, mock.Options{})
	for _, c := range []struct {
		fault      mock.Fault
		path, text string
		status     int
	}{
		{mock.Fault{Kind: mock.FaultStatus}, chatPath, `"code":"server_is_overloaded"`, 503},
		{mock.Fault{Kind: mock.FaultStatus, Status: 529}, "/messages", `{"type":"error","error":{"type":"overloaded_error"`, 529},
		{mock.Fault{Kind: mock.FaultStatus, Status: 401}, chatPath, key, 401},
		{mock.Fault{Kind: mock.FaultQuota}, "/responses", `"type":"insufficient_quota"`, 429},
		{mock.Fault{Kind: mock.FaultErrorEvent}, chatPath, `{"error":{`, 200},
	} {
		b.SetFault(c.fault)
		b.expect(http.MethodPost, c.path, plainBody, c.status, c.text)
		b.expect(http.MethodGet, "/health", "", http.StatusOK, "ok")
		b.expect(http.MethodGet, "/models", "", http.StatusOK, "alpha")
	}
	equal(t, "stats", b.Stats(), mock.Stats{Requests: 5})
}

func TestRateFailsAnExactShare(t *testing.T) {
	b := start(t, mock.Options{})
	b.SetFault(mock.Fault{Kind: mock.FaultStatus, Status: 429, RetryAfter: "7", Rate: 0.25})
	refused := 0
	for range 20 {
		if response, _, _ := b.call(http.MethodPost, chatPath, plainBody); response.Header.Get("Retry-After") == "7" {
			refused++
		}
	}
	equal(t, "refused and completed", [2]int{refused, b.Stats().Completed}, [2]int{5, 15})
}

func TestCutAndTruncate(t *testing.T) {
	for kind, wantErr := range map[mock.FaultKind]error{mock.FaultCut: io.ErrUnexpectedEOF, mock.FaultTruncate: nil} {
		b := start(t, mock.Options{})
		b.SetFault(mock.Fault{Kind: kind, After: 2})

		_, events, err := b.call(http.MethodPost, chatPath, streamBody)
		if !errors.Is(err, wantErr) || strings.Count(events, "data: ") != 1+2 {
			t.Errorf("%s stream ended with %v after:\n%s", kind, err, events)
		}
		_, body, err := b.call(http.MethodPost, chatPath, plainBody)
		if !errors.Is(err, wantErr) || body == "" || gjson.Valid(body) {
			t.Errorf("%s body ended with %v after %s", kind, err, body)
		}
		equal(t, "stats", b.Stats(), mock.Stats{Requests: 2})
	}
}

func TestReset(t *testing.T) {
	b := start(t, mock.Options{})
	b.SetFault(mock.Fault{Kind: mock.FaultReset})
	if _, err := b.open(t.Context(), http.MethodPost, chatPath, plainBody); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("got %v, want a reset", err)
	}
}

func TestSilenceLastsUntilTheClientLeaves(t *testing.T) {
	for kind, body := range map[mock.FaultKind]string{mock.FaultHang: streamBody, mock.FaultStall: plainBody} {
		b := start(t, mock.Options{})
		b.SetFault(mock.Fault{Kind: kind})
		ctx, leave := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() {
			_, err := b.open(ctx, http.MethodPost, chatPath, body)
			ended <- err
		}()
		b.awaitStats(mock.Stats{Requests: 1, Running: 1})
		leave()
		equal(t, "ended by the client", errors.Is(<-ended, context.Canceled), true)
		b.awaitStats(mock.Stats{Requests: 1, Cancelled: 1})
	}
}

func TestStalledStreamSendsOnlyComments(t *testing.T) {
	b := start(t, mock.Options{})
	b.SetFault(mock.Fault{Kind: mock.FaultStall, After: 1})
	response, err := b.open(t.Context(), http.MethodPost, chatPath, streamBody)
	must(t, err)
	starts := ""
	for lines := bufio.NewScanner(response.Body); len(starts) < 4 && lines.Scan(); {
		starts += lines.Text()[:min(1, len(lines.Text()))]
	}
	equal(t, "first bytes of the events", starts, "dd::")
	response.Body.Close()
	b.awaitStats(mock.Stats{Requests: 1, Cancelled: 1})
}

func TestFaultIsSwitchedOverHTTP(t *testing.T) {
	const fault = `{"kind":"status","status":429,"retry_after":"7"}`
	b := start(t, mock.Options{})
	b.expect(http.MethodPut, "/fault", "hang", http.StatusOK, `{"kind":"hang"}`)
	b.expect(http.MethodPut, "/fault", fault, http.StatusOK, fault)
	for _, bad := range []string{
		"hnag", "{", `{"status":500}`, `{"kind":"cut","afer":1}`, `{"kind":"status","status":99}`,
		`{"kind":"cut","rate":2}`, `{"kind":"cut","after":-1}`,
	} {
		b.expect(http.MethodPut, "/fault", bad, http.StatusBadRequest, "error")
	}
	b.expect(http.MethodGet, "/fault", "", http.StatusOK, fault)
	b.expect(http.MethodPost, chatPath, plainBody, http.StatusTooManyRequests, "rate_limit")
	b.expect(http.MethodDelete, "/fault", "", http.StatusOK, "{}")
	b.expect(http.MethodPost, chatPath, plainBody, http.StatusOK, fiveTokens)
}
